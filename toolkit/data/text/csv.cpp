// Reads CSV through libcsv, a line at a time so that errors can name their line.
#include "toolkit/data/text/csv.h"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "ir/error.h"

namespace heed::text {
namespace {

struct Progress {
  Row row;
  bool complete = false;
};

void add_field(void* bytes, std::size_t size, void* progress) {
  static_cast<Progress*>(progress)->row.fields.emplace_back(static_cast<const char*>(bytes), size);
}

void end_row(int /*terminator*/, void* progress) {
  static_cast<Progress*>(progress)->complete = true;
}

// How many of the first rows share the commonest number of fields above one.
int regular_rows(LineReader lines, char delimiter) {
  std::map<std::size_t, int> rows_by_width;
  int rows = 0;
  int most = 0;
  try {
    read_csv(std::move(lines), delimiter, [&](const Row& row) {
      if (row.fields.size() > 1) most = std::max(most, ++rows_by_width[row.fields.size()]);
      return ++rows < kSampledRows;
    });
  } catch (const UserError&) {
    // The wrong delimiter puts quotes in wrong places. A true fault is met again when reading.
    return most - 1;
  }
  return most;
}

}  // namespace

void read_csv(LineReader lines, char delimiter, const VisitRow& visit) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> release(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  csv_set_term_func(&parser, [](unsigned char c) { return static_cast<int>(c == '\n'); });

  Progress progress;
  std::size_t row_bytes = 0;
  while (auto line = lines.next()) {
    if (row_bytes == 0) progress.row.line = lines.number();
    *line += '\n';
    row_bytes += line->size();
    if (csv_parse(&parser, line->data(), line->size(), add_field, end_row, &progress) !=
        line->size()) {
      if (progress.row.line != lines.number()) break;
      throw UserError(lines.where() +
                      ": a stray quote; in CSV a field that holds a quote is itself quoted, with "
                      "its own quotes doubled (if this is not CSV, see --delimiter or --quotes)");
    }
    if (row_bytes > kMaxLineBytes) break;
    if (!progress.complete) continue;
    row_bytes = 0;
    if (!visit(std::exchange(progress, {}).row)) return;
  }
  if (row_bytes > 0) {
    throw UserError(fmt::format("{}:{}: a quote that opens in this row is not closed", lines.name(),
                                progress.row.line));
  }
}

char csv_delimiter(const File& file, const std::string& encoding) {
  const int commas = regular_rows({file, encoding}, ',');
  const int semicolons = regular_rows({file, encoding}, ';');
  if (commas == semicolons && commas > 0) {
    throw UserError(fmt::format(
        "{} reads equally well with commas and with semicolons; choose with --delimiter comma or "
        "--delimiter semicolon",
        file.path()));
  }
  return semicolons > std::max(commas, 0) ? ';' : ',';
}

bool is_quoted_tsv(const File& file, const std::string& encoding) {
  std::int64_t first_quote = 0;
  bool all_rows_quote = true;  // As R writes them.
  bool backslashes = false;
  for (LineReader lines(file, encoding); const auto line = lines.next();) {
    const bool quotes = line->find('"') != std::string::npos;
    if (quotes && first_quote == 0) first_quote = lines.number();
    all_rows_quote = all_rows_quote && (quotes || line->empty());
    backslashes = backslashes || line->find("\\\"") != std::string::npos;
    if (first_quote != 0 && (!all_rows_quote || lines.number() > kSampledRows)) break;
  }
  if (first_quote == 0) return false;

  bool doubled = false;
  try {
    read_csv({file, encoding}, '\t', [&](const Row& row) {
      for (const std::string& field : row.fields) doubled |= field.find('"') != std::string::npos;
      return true;
    });
  } catch (const UserError& error) {
    if (all_rows_quote && backslashes) {
      throw UserError(fmt::format(
          "{}; R doubles them with qmethod = \"double\", and --quotes no keeps every quote",
          error.what()));
    }
    // No spreadsheet wrote this quote. Any other fault is met again when reading.
    return false;
  }
  if (doubled || all_rows_quote) return true;
  throw UserError(fmt::format(
      "{}:{}: every quote in the file is at an end of a field; if a spreadsheet added them, give "
      "--quotes yes, and if they are part of the text, --quotes no",
      file.path(), first_quote));
}

}  // namespace heed::text
