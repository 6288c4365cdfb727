// Collects diagnostics, prints them with the source line and a caret, and suggests spellings.
#include "frontend/diagnostics.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <span>

#include "frontend/limits.h"

namespace heed::frontend {
namespace {

std::string place(const Sources& sources, Span span, bool with_path) {
  const ir::Location at = sources.locate(span);
  return fmt::format("{}{}:{}", with_path ? sources[span.file].path + ":" : "", at.line, at.column);
}

std::string excerpt(const Sources& sources, Span span) {
  constexpr int kWidth = 160;  // Longer lines are clipped around the caret.
  const ir::Location at = sources.locate(span);
  const std::string_view whole = sources.line(span);
  const int skipped = at.column > kWidth ? at.column - kWidth / 2 : 0;
  std::string line(whole.substr(skipped, kWidth));
  std::ranges::replace_if(line, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  const int indent = at.column - 1 - skipped;
  const int tail = std::min(span.end - span.begin, static_cast<int>(line.size()) - indent) - 1;
  return fmt::format("{:5} | {}\n      | {}^{}\n", at.line, line, std::string(indent, ' '),
                     std::string(std::max(tail, 0), '~'));
}

std::string render_one(const Sources& sources, const Diagnostic& diagnostic) {
  const bool warning = diagnostic.severity == Diagnostic::Severity::Warning;
  std::string text = fmt::format("{}: {}: {}\n{}", place(sources, diagnostic.where, true),
                                 warning ? "warning" : "error", diagnostic.message,
                                 excerpt(sources, diagnostic.where));
  for (const auto& [note, where] : diagnostic.notes) {
    text += "note: " + note;
    if (where.known()) text += " at " + place(sources, where, where.file != diagnostic.where.file);
    text += '\n';
  }
  if (!diagnostic.advice.empty()) text += "help: " + diagnostic.advice + '\n';
  return text;
}

// Counts insertions, deletions, replacements and swaps of neighbours. A change of case is free.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> before = row;
  std::vector<std::size_t> earlier = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    earlier.swap(before);
    before.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({before[j] + 1, row[j - 1] + 1, before[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], earlier[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

Diagnostic Diagnostic::note(std::string text, Span at) const {
  Diagnostic result = *this;
  result.notes.push_back({std::move(text), at});
  return result;
}

Diagnostic Diagnostic::declared(std::string_view name, Span at) const {
  return at.known() ? note(fmt::format("`{}` is declared", name), at) : *this;
}

Diagnostic Diagnostic::help(std::string text) const {
  Diagnostic result = *this;
  if (!text.empty()) result.advice = std::move(text);
  return result;
}

Diagnostic Diagnostic::fatal() const { return {Severity::Fatal, where, message, notes, advice}; }

Diagnostic Diagnostic::as_warning() const {
  return {Severity::Warning, where, message, notes, advice};
}

void Diagnostics::add(const Diagnostic& diagnostic) {
  if (seen_.emplace(diagnostic.where, diagnostic.message).second) {
    auto& list = diagnostic.severity == Diagnostic::Severity::Warning ? warnings_ : errors_;
    if (list.size() < kMaxErrors) list.push_back(diagnostic);
  } else if (diagnostic.severity != Diagnostic::Severity::Warning) {
    ++repeats_;
  }
}

void Diagnostics::report(const Diagnostic& diagnostic) {
  add(diagnostic);
  if (diagnostic.severity == Diagnostic::Severity::Fatal || errors_.size() == kMaxErrors ||
      repeats_ > kMaxRepeats) {
    throw Abandoned{};
  }
}

std::string Diagnostics::render(const Sources& sources) const {
  std::string text;
  for (const Diagnostic& each : failed() ? errors_ : warnings_) text += render_one(sources, each);
  if (errors_.size() == kMaxErrors) {
    text += fmt::format("note: stopped after {} errors\n", kMaxErrors);
  }
  return text;
}

std::vector<Finding> Diagnostics::findings(const Sources& sources) const {
  const auto place_of = [&](Span span) -> std::optional<Place> {
    if (!span.known()) return {};
    const ir::Location from = sources.locate(span);
    const ir::Location to = sources.locate({span.file, span.end, span.end});
    return Place{sources[span.file].path, from.line, from.column, to.line, to.column};
  };
  std::vector<Finding> findings;
  for (const Diagnostic& each : failed() ? errors_ : warnings_) {
    findings.push_back({!failed(), place_of(each.where), each.message, {}, each.advice});
    for (const auto& [text, where] : each.notes)
      findings.back().notes.emplace_back(text, place_of(where));
  }
  return findings;
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates) {
  if (name.size() > kMaxNameLength) return {};
  std::size_t limit = name.size() / 3 + 1;
  std::string advice;
  constexpr std::size_t kMostCandidates = 300;
  for (const std::string& candidate :
       std::span(candidates).first(std::min(candidates.size(), kMostCandidates))) {
    if (candidate == name) continue;
    if (const std::size_t distance = edit_distance(name, candidate); distance < limit) {
      limit = distance;
      advice = fmt::format("did you mean `{}`?", candidate);
    }
  }
  return advice;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

}  // namespace heed::frontend
