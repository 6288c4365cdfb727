// The commands on the shipped models: `models` lists them, and `new` copies one.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "cli/commands.h"
#include "cli/output.h"
#include "frontend/shipped.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/inspect/show/labels.h"

namespace heed::cli {
namespace {

namespace fs = std::filesystem;

// As one word of a command that the user may paste.
std::string shell_word(const fs::path& path) {
  const std::string word =
      show::printable((path.string().starts_with('-') ? "./" : "") + path.string());
  const bool plain = std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./").find(static_cast<char>(c)) != std::string_view::npos;
  });
  return plain ? word : "'" + text::replace_all(word, "'", R"('\'')") + "'";
}

}  // namespace

int list_models(const Arguments& arguments) {
  if (!arguments.spec.empty()) {
    result(frontend::shipped_model(arguments.spec).text);
    return 0;
  }
  std::vector<std::vector<std::string>> rows;
  for (const frontend::ShippedModel& model : frontend::shipped_models())
    rows.push_back({std::string(model.name), model.summary()});
  result(table(rows, 2));
  return 0;
}

int new_spec(const Arguments& arguments) {
  const frontend::ShippedModel model = frontend::shipped_model(arguments.start);
  fs::path path = arguments.name;
  if (!path.has_filename() || path.filename().string().starts_with('.'))
    throw UserError(fmt::format("`{}` is not a name for a spec", arguments.name));
  if (path.extension() != ".heed") path += ".heed";
  if (std::error_code ignored; fs::exists(fs::symlink_status(path, ignored)))
    throw UserError(fmt::format("{} exists already; choose another name", path.string()));
  io::write_file(path, model.text);
  result(
      fmt::format("Wrote {0}, a copy of {1}. Edit it, and then:\n"
                  "  heed check {0}\n"
                  "  heed train {0} --train train.tsv --out {2}",
                  shell_word(path), model.name, shell_word("runs" / path.stem())));
  return 0;
}

}  // namespace heed::cli
