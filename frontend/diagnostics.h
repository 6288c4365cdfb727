// What the front end tells the user about a spec, and how it is printed.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/frontend.h"
#include "frontend/source.h"

namespace heed::frontend {

// Errors are thrown, and caught at the statement, so that one run finds several. One that is thrown
// with no place is given that of the expression in hand.
struct Diagnostic {
  enum class Severity : std::uint8_t { Warning, Error, Fatal };
  struct Note {
    std::string text;
    Span where;  // If known, the text is followed by "at LINE:COLUMN".
  };

  Severity severity = Severity::Error;
  Span where;
  std::string message;
  std::vector<Note> notes;
  std::string advice;

  Diagnostic note(std::string text, Span at = {}) const;
  // Adds "`name` is declared at ...", if there is such a place.
  Diagnostic declared(std::string_view name, Span at) const;
  // Empty advice changes nothing.
  Diagnostic help(std::string text) const;
  // Checking stops here, since going on might take long.
  Diagnostic fatal() const;
  Diagnostic as_warning() const;
};

template <class... Parts>
Diagnostic error(Span where, fmt::format_string<Parts...> format, Parts&&... parts) {
  return {.where = where, .message = fmt::format(format, std::forward<Parts>(parts)...)};
}

// Thrown to abandon the spec, once the reason has been reported.
struct Abandoned {};

class Diagnostics {
 public:
  // Drops repeats, and whatever is past the limit.
  void add(const Diagnostic& diagnostic);
  // Adds it, and throws Abandoned after a fatal error or too many.
  void report(const Diagnostic& diagnostic);

  bool failed() const { return !errors_.empty(); }
  // The errors if there are any, else the warnings.
  std::string render(const Sources& sources) const;
  std::vector<Finding> findings(const Sources& sources) const;
  SpecError failure(const Sources& sources) const { return {render(sources), findings(sources)}; }

 private:
  std::vector<Diagnostic> errors_;
  std::vector<Diagnostic> warnings_;
  std::set<std::pair<Span, std::string>> seen_;
  int repeats_ = 0;
};

// "did you mean `x`?" for the candidate nearest to a misspelt name, or nothing if none is near.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates);

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
// "1 axis", "2 axes"
std::string counted(std::size_t count, std::string_view one, std::string_view many);

}  // namespace heed::frontend
