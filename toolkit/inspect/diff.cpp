// Compares lines with their numbers and indentation left out, since one new node shifts them all.
#include "toolkit/inspect/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <dtl/dtl.hpp>

namespace heed::toolkit {
namespace {

std::vector<std::size_t> keys(const std::vector<ir::TextLine>& lines) {
  std::vector<std::size_t> keys;
  for (const ir::TextLine& line : lines) {
    std::string key;
    for (const char c : line.text) {
      const bool numbers = c >= '0' && c <= '9' && (key.ends_with('%') || key.ends_with('\''));
      if (!numbers && c != ' ') key += c;
    }
    std::erase(key, '\'');
    keys.push_back(std::hash<std::string>()(key));
  }
  return keys;
}

}  // namespace

std::string edit_script(const std::vector<ir::TextLine>& before,
                        const std::vector<ir::TextLine>& after) {
  dtl::Diff<std::size_t> diff(keys(before), keys(after));
  diff.compose();
  std::string script;
  for (const auto& [key, edit] : diff.getSes().getSequence())
    script += edit.type == dtl::SES_ADD ? '+' : edit.type == dtl::SES_DELETE ? '-' : ' ';
  // Within each change, what went comes before what replaced it.
  for (auto from = script.begin(); from != script.end();) {
    const auto to = std::find(from + 1, script.end(), ' ');
    std::sort(*from == ' ' ? from + 1 : from, to, std::greater());
    from = to;
  }
  return script;
}

std::string print_diff(const Stage& before, const Stage& after) {
  constexpr std::size_t kContext = 2;
  const std::vector<ir::TextLine> old_lines = before.lines();
  const std::vector<ir::TextLine> new_lines = after.lines();
  const std::string script = edit_script(old_lines, new_lines);
  const auto added = std::ranges::count(script, '+');
  const auto removed = std::ranges::count(script, '-');
  if (added + removed == 0) return fmt::format("# {}: no change\n", after.name);
  std::string out = fmt::format("# {}: {} lines added, {} removed\n", after.name, added, removed);
  bool skipping = true;
  for (std::size_t i = 0, old_at = 0, new_at = 0; i < script.size(); ++i) {
    const bool near = script.find_first_not_of(' ', i - std::min(i, kContext)) <= i + kContext;
    if (near && skipping) out += fmt::format("@@ line {} @@\n", new_at + 1);
    if (near)
      out += script[i] + (script[i] == '-' ? old_lines[old_at] : new_lines[new_at]).text + "\n";
    skipping = !near;
    old_at += script[i] == '+' ? 0 : 1;
    new_at += script[i] == '-' ? 0 : 1;
  }
  return out;
}

}  // namespace heed::toolkit
