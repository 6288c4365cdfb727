// Chooses a reader for the files' format, and picks each record's fields from its rows.
#include "toolkit/data/text/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <optional>
#include <utility>

#include "ir/error.h"
#include "toolkit/data/text/conll.h"
#include "toolkit/data/text/csv.h"
#include "toolkit/data/text/json_lines.h"
#include "toolkit/data/text/passages.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

// A passage is what is held out, or not. This gives it from about 4 windows, of subwords, to 16.
constexpr std::size_t kPassageBytesPerToken = 16;

// Python hands over examples in such files, so that a field may hold a line break.
bool holds_json_strings(const File& file) { return file.extension() == ".json-strings"; }

bool all_blank(const Strings& fields) { return std::ranges::all_of(fields, is_blank); }

// A lone CR never ends a line, so such a file would be misread as one record.
void refuse_cr_endings(LineReader lines) {
  const std::optional<std::string> first = lines.next();
  if (first && std::ranges::count(*first, '\r') > 1 && !lines.next()) {
    throw UserError(
        fmt::format("{}: its lines end in CR alone; save it with LF or CRLF", lines.name()));
  }
}

[[noreturn]] void refuse_line_counts(std::vector<LineReader>& files) {
  Strings counts;
  for (LineReader& file : files) {
    while (file.next()) continue;
    counts.push_back(fmt::format("{} has {} lines", file.name(), file.number()));
  }
  throw UserError(fmt::format("the files are not aligned: {}", fmt::join(counts, ", but ")));
}

bool has_comma_between_digits(std::string_view text) {
  const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    if (text[at] == ',' && is_digit(text[at - 1]) && is_digit(text[at + 1])) return true;
  }
  return false;
}

}  // namespace

RecordReader::RecordReader(Source source, std::vector<Input> inputs, bool further)
    : source_(std::move(source)), inputs_(std::move(inputs)), further_(further) {
  if (source_.format_1) source_.header = source_.quotes = source_.decimal_comma = false;
  const auto suits = [&](std::size_t count) {
    return further ? count >= inputs_.size() : count == inputs_.size();
  };
  const std::size_t files = source_.paths.size();
  if (files != 1 && !suits(files)) {
    throw UserError(
        fmt::format("the model takes {} inputs, so give a file for each or one table, not {} files",
                    inputs_.size(), files));
  }
  if (files == 1 && !source_.columns.empty() && !suits(source_.columns.size())) {
    throw UserError(fmt::format("the model takes {} inputs, but --columns names {}", inputs_.size(),
                                source_.columns.size()));
  }
  if (source_.window > 0 && (inputs_.size() > 1 || inputs_[0].kind != Input::Kind::Text))
    throw UserError("--window is for a model whose one input is text, such as a language model");
  for (const std::string& path : source_.paths) {
    if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
      throw UserError(
          fmt::format("{} is read more than once, so it must be a file, not a pipe", path));
    }
    files_.emplace_back(path);
    if (source_.window == 0) refuse_cr_endings({files_.back(), source_.encoding});
  }
  source_.format = files > 1 || holds_json_strings(files_[0]) ? Format::Lines : find_format();
  if (source_.format != Format::Lines) {
    settle_columns();
  } else if (!suits(files)) {
    throw UserError("--format lines needs a file for each of the model's inputs");
  }
}

std::vector<std::size_t> RecordReader::columns() const {
  std::vector<std::size_t> numbers = columns_.chosen;
  while (numbers.size() < inputs_.size()) numbers.push_back(numbers.size());
  for (std::size_t& number : numbers) ++number;
  return numbers;
}

Format RecordReader::find_format() const {
  if (source_.format) return *source_.format;
  if (source_.delimiter != 0) return Format::Table;
  const std::string extension = files_[0].extension();
  const bool table = inputs_.size() > 1 || !source_.columns.empty() || extension == ".tsv";
  if (extension == ".csv") return Format::Table;
  if (source_.format_1) return table ? Format::Table : Format::Lines;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json")
    return Format::JsonLines;
  if (extension.starts_with(".conll")) return Format::Conll;
  const bool tags = std::ranges::count(inputs_, Input::Kind::Tags, &Input::kind) != 0;
  if (tags && looks_like_conll({files_[0], source_.encoding})) return Format::Conll;
  return table ? Format::Table : Format::Lines;
}

void RecordReader::settle_columns() {
  const File& file = files_[0];
  const std::string& encoding = source_.encoding;
  if (source_.format == Format::JsonLines)
    titles_ = json_keys({file, encoding}, file.extension() != ".json");
  if (source_.format == Format::Conll) {
    titles_ = universal_titles({file, encoding});
    universal_ = !titles_.empty();
    if (!universal_ && source_.header != false)
      titles_ = conll_header({file, encoding}, source_.header == true);
  }
  if (source_.format == Format::Table) {
    if (source_.delimiter == 0)
      source_.delimiter = file.extension() == ".csv" ? csv_delimiter(file, encoding) : '\t';
    if (source_.delimiter != '\t') source_.quotes = true;
    if (!source_.quotes) source_.quotes = is_quoted_tsv(file, encoding);
  }
  std::vector<Row> sample;
  read_rows([&](Row row) {
    if (!all_blank(row.fields)) sample.push_back(std::move(row));
    return sample.size() < kSampledRows;
  });
  columns_ = choose_columns(source_, inputs_, sample, titles_);
}

void RecordReader::read_aligned(const VisitRow& visit) const {
  std::vector<LineReader> files;
  files.reserve(files_.size());
  for (const File& file : files_) files.emplace_back(file, source_.encoding);
  const bool quoted = holds_json_strings(files_[0]);
  for (std::int64_t line = 1;; ++line) {
    Row row{line};
    std::size_t ended = 0;
    for (LineReader& file : files) {
      std::optional<std::string> text = file.next();
      ended += text ? 0 : 1;
      row.fields.push_back(!text ? "" : quoted ? parse_json_string(*text, file) : std::move(*text));
    }
    if (ended == files.size()) return;
    if (ended > 0 && !all_blank(row.fields)) refuse_line_counts(files);
    if ((line > 1 || source_.header != true || quoted) && !visit(std::move(row))) return;
  }
}

void RecordReader::read_rows(const VisitRow& visit) const {
  if (source_.format == Format::Lines && source_.window > 0 && !holds_json_strings(files_[0])) {
    return read_passages(files_[0], source_.encoding, source_.window * kPassageBytesPerToken,
                         visit);
  }
  if (source_.format == Format::Lines) return read_aligned(visit);
  LineReader lines(files_[0], source_.encoding);
  if (source_.format == Format::JsonLines) return read_json_lines(lines, titles_, visit);
  if (source_.format == Format::Conll) {
    if (!universal_ && !titles_.empty()) lines.next();
    return read_conll(lines, universal_, visit);
  }
  if (*source_.quotes) return read_csv(lines, source_.delimiter, visit);
  while (const auto line = lines.next()) {
    if (!visit({lines.number(), split(*line, source_.delimiter)})) return;
  }
}

Record RecordReader::select(Row row) const {
  if (source_.format == Format::Lines) return {std::move(row)};
  Record record{{row.line}};
  if (all_blank(row.fields)) {
    record.fields.resize(std::max(columns_.chosen.size(), inputs_.size()));
    return record;
  }
  const bool may_be_ragged = source_.delimiter == '\t' && !source_.columns.empty();
  if (row.fields.size() <= std::ranges::max(std::span(columns_.chosen).first(inputs_.size()))) {
    record.fault = "too few columns";
  } else if (!may_be_ragged && row.fields.size() > columns_.width && !is_blank(row.fields.back())) {
    // The mark of a delimiter within a sentence, which shifts the later fields.
    record.fault = "more columns than the first row";
  }
  for (const std::size_t column : columns_.chosen)
    record.fields.push_back(column < row.fields.size() ? row.fields[column] : "");
  return record;
}

// A list is of words, tags or numbers; or, as a target that is measured, of references.
void RecordReader::read_lists(Record& record) const {
  const bool tags = std::ranges::count(inputs_, Input::Kind::Tags, &Input::kind) != 0;
  for (std::size_t i = 0; i < record.fields.size(); ++i) {
    if (record.fields[i].find(kItemSeparator) == std::string::npos) continue;
    Strings items = split(record.fields[i], kItemSeparator);
    const bool texts =
        std::ranges::any_of(items, [](auto& item) { return words(item).size() > 1; });
    if (!texts || tags) {
      for (std::string& item : items) item = as_one_word(item);
      record.fields[i] = fmt::to_string(fmt::join(items, " "));
    } else if (further_ && (i >= inputs_.size() || inputs_[i].target)) {
      record.fields[i] = items[0];
      record.fields.insert(record.fields.end(), items.begin() + 1, items.end());
    } else {
      throw UserError(
          fmt::format("{}:{}: `{}` is a list of texts, and must be one text, or a list of words",
                      source_.paths[0], record.line, inputs_[i].name));
    }
  }
}

void RecordReader::read_decimal_marks(Record& record) const {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].kind != Input::Kind::Numbers) continue;
    std::string& field = record.fields[i];
    if (!source_.decimal_comma && has_comma_between_digits(field)) {
      throw UserError(fmt::format(
          "{}:{}: `{:.40}` has a comma in a number; give --decimal comma if that is the decimal "
          "mark, or --decimal point to skip such rows",
          source_.paths[files_.size() > 1 ? i : 0], record.line, field));
    }
    // Swapped, so that a point, which would then group thousands, makes no number.
    for (char& c : field) {
      if (source_.decimal_comma == true && (c == ',' || c == '.')) c = c == ',' ? '.' : ',';
    }
  }
}

void RecordReader::for_each(const std::function<void(const Record&)>& visit, Blanks blanks) const {
  const bool in_json_strings = holds_json_strings(files_[0]);
  read_rows([&](Row row) {
    if (row.line <= columns_.header_line) return true;
    Record record = checked(select(std::move(row)), inputs_.size());
    if (source_.format == Format::JsonLines || in_json_strings) read_lists(record);
    read_decimal_marks(record);
    if (blanks == Blanks::Keep || !all_blank(record.fields)) visit(record);
    return true;
  });
}

}  // namespace heed::text
