// Pairs the lines of files, or picks the columns of a table.
#include "runtime/text/records.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>
#include <utility>

#include "ir/error.h"
#include "runtime/text/unicode.h"

namespace heed::text {
namespace {

using Visit = std::function<void(const Record&)>;

constexpr int kRowsAboveHeader = 10;  // Room for a title and notes.

bool is_blank(const std::vector<std::string>& fields) {
  return std::ranges::all_of(fields, &std::string::empty);
}

bool has_extension(std::filesystem::path path, const char* extension) {
  if (strcasecmp(path.extension().c_str(), ".gz") == 0) path = path.stem();
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

// A lone CR never ends a line, so such a file would be misread as one record.
void refuse_cr_endings(const std::string& path) {
  LineReader lines(path);
  const std::optional<std::string> first = lines.next();
  if (first && std::ranges::count(*first, '\r') > 1 && !lines.next()) {
    throw UserError(fmt::format("{}: its lines end in CR alone; save it with LF or CRLF", path));
  }
}

[[noreturn]] void refuse_line_counts(std::vector<LineReader>& files) {
  std::vector<std::string> counts;
  for (LineReader& file : files) {
    while (file.next()) continue;
    counts.push_back(fmt::format("{} has {} lines", file.name(), file.number()));
  }
  throw UserError(fmt::format("the files are not aligned: {}", fmt::join(counts, ", but ")));
}

void read_aligned(const std::vector<std::string>& paths, const Visit& visit) {
  std::vector<LineReader> files(paths.begin(), paths.end());
  for (std::int64_t line = 1;; ++line) {
    Record record{{line}};
    std::size_t ended = 0;
    for (LineReader& file : files) {
      const std::optional<std::string> text = file.next();
      ended += text ? 0 : 1;
      record.fields.push_back(text ? squeeze(*text) : "");
    }
    if (ended == files.size()) return;
    if (ended > 0 && !is_blank(record.fields)) refuse_line_counts(files);
    visit(checked(std::move(record)));
  }
}

// Turns a table's rows into records.
class Table {
 public:
  Table(const Source& source, std::size_t width, bool quoted)
      : path_(source.paths[0]),
        names_(source.columns),
        quoted_(quoted),
        even_(quoted || source.columns.empty()) {
    for (std::size_t i = 1; names_.size() < width; ++i) names_.push_back(std::to_string(i));
    find_columns({});
  }

  void add(Row row, const Visit& visit) {
    for (std::string& field : row.fields) field = squeeze(field);
    if (is_blank(row.fields)) {
      if (!columns_.empty()) visit(checked({{row.line, std::vector<std::string>(names_.size())}}));
      return;
    }
    if (rows_++ == 0) first_ = row;
    if (columns_.empty()) {
      find_columns(row.fields);
      if (!columns_.empty()) width_ = row.fields.size();
      if (columns_.empty() && rows_ > kRowsAboveHeader) finish();
      return;
    }
    Record record{{row.line}};
    if (row.fields.size() <= std::ranges::max(columns_)) {
      record.fault = "too few columns";
      row.fields.resize(std::ranges::max(columns_) + 1);
    } else if (width_ == 0) {
      width_ = row.fields.size();
    } else if (even_ && row.fields.size() > width_ && !row.fields.back().empty()) {
      // The mark of a delimiter within a sentence, which shifts the later fields.
      record.fault = "more columns than the first row";
    }
    for (const std::size_t column : columns_) record.fields.push_back(row.fields[column]);
    visit(checked(std::move(record)));
  }

  void finish() const {
    if (rows_ == 0 || width_ > 0) return;
    throw UserError(fmt::format(
        "{} has no {} columns {}: its first row is `{:.200}`; see --columns and --delimiter", path_,
        quoted_ ? "CSV" : "tab-separated", fmt::join(names_, ","),
        fmt::format("{}", fmt::join(first_.fields, "` `"))));
  }

 private:
  void find_columns(const std::vector<std::string>& header) {
    std::vector<std::size_t> columns;
    for (const std::string& name : names_) {
      std::size_t number = 0;
      const char* end = name.data() + name.size();
      if (std::from_chars(name.data(), end, number).ptr != end) {
        const std::string wanted = to_nfc(squeeze(name));
        const auto found = std::ranges::find_if(header, [&](const std::string& title) {
          return strcasecmp(title.c_str(), wanted.c_str()) == 0;
        });
        if (found == header.end()) return;
        number = found - header.begin() + 1;
      }
      if (number == 0 || number > kMaxColumn) {
        throw UserError(
            fmt::format("--columns counts from 1 to {}, so `{}` is no column", kMaxColumn, name));
      }
      columns.push_back(number - 1);
    }
    columns_ = columns;
  }

  static constexpr std::size_t kMaxColumn = 16384;

  std::string path_;
  std::vector<std::string> names_;
  bool quoted_;
  bool even_;                         // Whether a row may be no wider than the first.
  std::vector<std::size_t> columns_;  // Empty until the header is found.
  std::size_t width_ = 0;             // Of the first row that has all the columns.
  std::int64_t rows_ = 0;
  Row first_;
};

void read_table(const Source& source, std::size_t width, const Visit& visit) {
  const std::string& path = source.paths[0];
  char delimiter = source.delimiter;
  if (delimiter == 0) delimiter = has_extension(path, ".csv") ? csv_delimiter(path) : '\t';
  Table table(source, width, delimiter != '\t');
  LineReader lines(path);
  if (delimiter == '\t') {
    while (const auto line = lines.next()) table.add({lines.number(), split(*line, '\t')}, visit);
  } else {
    read_csv(lines, delimiter, [&](Row row) {
      table.add(std::move(row), visit);
      return true;
    });
  }
  table.finish();
}

}  // namespace

void for_each_record(const Source& source, std::size_t width, const Visit& visit, Blanks blanks) {
  const std::size_t files = source.paths.size();
  if (files != 1 && files != width) {
    throw UserError(
        fmt::format("the model takes {} inputs, so give a file for each or one table, not {} files",
                    width, files));
  }
  if (files == 1 && !source.columns.empty() && source.columns.size() != width) {
    throw UserError(fmt::format("the model takes {} inputs, but --columns names {}", width,
                                source.columns.size()));
  }
  for (const std::string& path : source.paths) {
    if (std::filesystem::is_other(path)) {
      throw UserError(
          fmt::format("{} is read more than once, so it must be a file, not a pipe", path));
    }
    refuse_cr_endings(path);
  }
  const bool marked_as_table = !source.columns.empty() || source.delimiter != 0 ||
                               has_extension(source.paths[0], ".csv") ||
                               has_extension(source.paths[0], ".tsv");
  const Visit filter = [&](const Record& record) {
    if (blanks == Blanks::Keep || !is_blank(record.fields)) visit(record);
  };
  if (files == 1 && (width > 1 || marked_as_table)) {
    read_table(source, width, filter);
  } else {
    read_aligned(source.paths, filter);
  }
}

}  // namespace heed::text
