// Checks the specs in diagnostics/*.txt and in the docs, and compares what the compiler says.
#include <gtest/gtest.h>

#include <filesystem>
#include <regex>
#include <set>
#include <sstream>

#include "ir/verify.h"
#include "tests/frontend/specs.h"
#include "toolkit/data/io/files.h"

namespace heed::test {
namespace {

const std::filesystem::path kRoot = HEED_SOURCE_DIR;

struct Example {
  std::string name;
  frontend::Settings settings;
  std::string spec;
  std::string expected;
};

// A case is "=== NAME [--fn FUNCTION] [NAME=VALUE]", a spec, "---", and the compiler's words.
std::vector<Example> diagnostic_cases() {
  const std::filesystem::directory_iterator folder(kRoot / "tests/frontend/diagnostics");
  std::vector<Example> cases;
  for (const auto& file : std::set(begin(folder), end(folder))) {
    std::istringstream lines(io::read_file(file));
    std::string* part = nullptr;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("=== ")) {
        Example& example = cases.emplace_back();
        std::istringstream words(line.substr(4));
        words >> example.name;
        for (std::string word; words >> word;) {
          if (const auto equals = word.find('='); equals != std::string::npos) {
            example.settings.overrides.emplace_back(word.substr(0, equals),
                                                    word.substr(equals + 1));
          } else {
            words >> example.settings.function;
          }
        }
        part = &example.spec;
      } else if (line == "---") {
        part = &cases.back().expected;
      } else if (part != nullptr && !line.empty()) {
        *part += line + '\n';
      }
    }
  }
  return cases;
}

// Each `heed` block is a whole spec. A `text` block straight after it holds the compiler's words.
std::vector<Example> doc_examples() {
  std::vector<Example> examples;
  for (const std::string page : {"language", "library", "errors", "tutorial"}) {
    const std::string text = io::read_file(kRoot / "docs" / (page + ".md"));
    std::size_t next = 0;
    const auto block = [&](const std::string& opening) {
      const std::size_t start = next + opening.size();
      next = text.find("```", start);
      return text.substr(start, next - start);
    };
    while ((next = text.find("```heed\n", next)) != std::string::npos) {
      const std::string line = std::to_string(std::count(text.data(), &text[next], '\n') + 1);
      Example example{.name = page, .spec = block("```heed\n")};
      example.name += "_line_" + line;
      const std::string output = "```\n\n```text\n";
      if (text.compare(next, output.size(), output) == 0) example.expected = block(output);
      examples.push_back(std::move(example));
    }
  }
  return examples;
}

using Text = testing::TestWithParam<Example>;

TEST_P(Text, IsExactlyAsWritten) {
  const Example& example = GetParam();
  // Places in the library move whenever it is edited.
  const std::regex library_place(R"((lib/\w+\.heed):\d+:\d+)");
  ASSERT_EQ(std::regex_replace(complaints(example.spec, example.settings), library_place, "$1:..."),
            example.expected);
  if (!example.expected.empty()) return;
  for (const auto mode : {frontend::Mode::Train, frontend::Mode::Predict}) {
    EXPECT_NO_THROW(ir::verify(check(example.spec).graph(mode)));
  }
}

// GoogleTest finds this by its name.
void PrintTo(const Example& example, std::ostream* out) { *out << example.name; }

INSTANTIATE_TEST_SUITE_P(Diagnostics, Text, testing::ValuesIn(diagnostic_cases()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Docs, Text, testing::ValuesIn(doc_examples()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace heed::test
