// Reads spec files, and turns offsets into lines and columns.
#include "frontend/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "frontend/frontend.h"
#include "frontend/limits.h"

namespace heed::frontend {

int Sources::add(std::string path, std::string_view text, bool library) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  Source source{std::move(path), std::string(text), library, {0}};
  for (int offset = 0; offset < std::ssize(text); ++offset) {
    if (text[offset] == '\n') source.line_starts.push_back(offset + 1);
  }
  files_.push_back(std::move(source));
  return size() - 1;
}

ir::Location Sources::locate(Span span) const {
  if (!span.known()) return {};
  const std::vector<int>& starts = files_[span.file].line_starts;
  const auto next = std::ranges::upper_bound(starts, span.begin);
  return {span.file, static_cast<int>(next - starts.begin()), span.begin - *(next - 1) + 1};
}

Span Sources::span_at(ir::Location location) const {
  if (location.line == 0) return {};
  const int offset = files_[location.file].line_starts[location.line - 1] + location.column - 1;
  return {location.file, offset, offset};
}

std::string_view Sources::line(Span span) const {
  std::string_view text = files_[span.file].text;
  text.remove_prefix(span.begin - locate(span).column + 1);
  text = text.substr(0, text.find('\n'));
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

std::string Sources::quote(Span span) const {
  constexpr int kLongestQuote = 40;
  std::string text = files_[span.file].text.substr(span.begin, span.end - span.begin);
  if (text.size() > kLongestQuote || text.find('\n') != std::string::npos) return "this";
  std::ranges::replace(text, '\t', ' ');
  return fmt::format("`{}`", text);
}

SourceFile read_source(const std::string& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    throw UserError(fmt::format("cannot read {}: it is a folder", path));
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw UserError(
        fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
  }
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (file.gcount() > kMaxFileBytes) {
    throw UserError(fmt::format("{} is larger than a spec may be ({} bytes)", path, kMaxFileBytes));
  }
  text.resize(file.gcount());
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw UserError(fmt::format("{} is saved as UTF-16, and a spec must be UTF-8", path));
  return {path, text};
}

}  // namespace heed::frontend
