// Derives an exported library's header and symbols from heed.h, so that the two cannot drift apart.
#include "api/export/header.h"

#include <fmt/core.h>
#include <array>

#include <algorithm>

#include "api/export/embedded.h"
#include "ir/error.h"
#include "toolkit/data/text/unicode.h"

namespace heed::exported {
namespace {

constexpr std::size_t kLongestName = 64;
constexpr std::string_view kPrefix = "heed_";

constexpr std::string_view kLoading = R"(/* ---- Loading ---- */

/* Readies the model that is in the library. It fails if the processor cannot run the model's code.
 * Options: threads (for each call). */
heed_error* heed_load(const char* const* options, heed_model** model);

)";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string capitals(std::string name) {
  for (char& c : name) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return name;
}

std::string_view section(std::string_view from, std::string_view to) {
  const std::string_view rest = api_header().substr(api_header().find(from));
  return rest.substr(0, rest.find(to));
}

std::string declarations() {
  return fmt::format("{}{}{}{}", section("#ifndef", "/* NOLINTBEGIN"),
                     section("\n/* ---- Errors", "/* ---- Loading a run"), kLoading,
                     api_header().substr(api_header().rfind("#pragma")));
}

}  // namespace

std::string to_identifier(std::string text) {
  std::ranges::replace_if(text, [](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return text;
}

void check_name(const std::string& name) {
  if (name.size() > kLongestName || !is_letter(name[0]) || to_identifier(name) != name) {
    throw UserError(fmt::format(
        "`{}` cannot start the names of C functions; give a --name of at most {} letters, digits "
        "and underscores, with a letter first",
        name, kLongestName));
  }
  if (capitals(name + "_").starts_with("HEED_"))
    throw UserError(
        fmt::format("`{}` would clash with Heed's own library; give another --name", name));
  constexpr std::array<std::string_view, 38> kSystem{
      "c",       "m",       "z",       "dl",     "rt",       "gcc",   "pthread", "assert",
      "complex", "ctype",   "errno",   "fcntl",  "features", "fenv",  "float",   "inttypes",
      "limits",  "locale",  "malloc",  "math",   "memory",   "sched", "search",  "setjmp",
      "signal",  "stdarg",  "stdbool", "stddef", "stdint",   "stdio", "stdlib",  "string",
      "strings", "threads", "time",    "unistd", "wchar",    "wctype"};
  if (std::ranges::count(kSystem, name) != 0) {
    throw UserError(fmt::format(
        "`{}` would clash with a library or a header of the system's; give another --name", name));
  }
}

std::string header_text(const std::string& name) {
  // By way of a byte that no name has, since a name may itself hold either prefix.
  std::string text = text::replace_all(declarations(), "HEED_", "\1");
  text =
      text::replace_all(text::replace_all(text, kPrefix, name + "_"), "\1", capitals(name) + "_");
  return fmt::format("/* The model in lib{}.so. {} */\n{}", name, kMark, text);
}

std::map<std::string, std::string> exported_functions(const std::string& name) {
  std::map<std::string, std::string> functions;
  const std::string text = declarations();
  for (const std::string_view word : text::words(text)) {
    if (!word.starts_with(kPrefix) || word.find('(') == word.npos) continue;
    const std::string function(word.substr(0, word.find('(')));
    functions[name + "_" + function.substr(kPrefix.size())] = function;
  }
  functions.at(name + "_load") = "heed_load_exported";
  return functions;
}

}  // namespace heed::exported
