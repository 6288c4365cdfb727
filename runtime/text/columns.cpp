// Reads --columns against a table's first rows. Without that flag, it takes the columns that are
// named as the inputs are, or else the first; and it stops where the rows suggest a mistake.
#include "runtime/text/columns.h"

#include <fmt/format.h>
#include <unicode/locid.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <set>
#include <utility>

#include "ir/error.h"
#include "runtime/text/unicode.h"

namespace heed::text {
namespace {

using Positions = std::vector<std::size_t>;

constexpr std::size_t kRowsAboveHeader = 10;  // Room for a title and notes.
constexpr std::size_t kMaxColumn = 16384;
constexpr std::size_t kRowsForEvidence = 10;

constexpr auto kUsualTitles = std::to_array<std::string_view>(
    {"src",      "tgt",        "trg",     "source",   "target",       "input",       "output",
     "text",     "label",      "labels",  "class",    "category",     "sentence",    "sentiment",
     "review",   "question",   "answer",  "prompt",   "response",     "completion",  "summary",
     "tokens",   "tags",       "words",   "word",     "translation",  "source_text", "target_text",
     "document", "input_text", "article", "phonemes", "pronunciation"});

std::string key_of(std::string_view title) { return fold_case(to_nfc(squeeze(title))); }

template <class Number>
bool is_number(std::string_view cell) {
  cell = trim(cell);
  Number number{};
  return !cell.empty() && std::from_chars(cell.begin(), cell.end(), number).ptr == cell.end();
}

// The key of each language's two-letter code, or of its name in English.
std::set<std::string> languages(bool by_name) {
  std::set<std::string> keys;
  for (const char* const* code = icu::Locale::getISOLanguages(); *code != nullptr; ++code) {
    if (std::string_view(*code).size() != 2) continue;
    icu::UnicodeString name = *code;
    if (by_name) icu::Locale(*code).getDisplayLanguage(icu::Locale::getEnglish(), name);
    std::string key;
    keys.insert(name.foldCase().toUTF8String(key));
  }
  return keys;
}

bool could_be_title(const std::string& cell) {
  return is_blank(cell) ||
         (words(cell).size() <= 3 && cell.size() <= 40 && cell.find_first_of("!?,;") == cell.npos &&
          !trim(cell).ends_with('.') && !is_number<double>(cell));
}

// Empty unless all are there.
Positions find_columns(const Strings& names, const Strings& titles) {
  Positions found;
  for (const std::string& name : names) {
    std::size_t number = std::ranges::find(titles, key_of(name), key_of) - titles.begin() + 1;
    if (is_number<std::size_t>(name)) {
      number = 0;
      std::from_chars(name.data(), name.data() + name.size(), number);
    } else if (number > titles.size()) {
      return {};
    }
    if (number == 0 || number > kMaxColumn) {
      throw UserError(
          fmt::format("--columns counts from 1 to {}, so `{}` is no column", kMaxColumn, name));
    }
    found.push_back(number - 1);
  }
  return found;
}

Positions first_columns(std::size_t count, std::size_t from = 0) {
  Positions columns(count);
  std::iota(columns.begin(), columns.end(), from);
  return columns;
}

std::string as_flag(Positions columns) {
  for (std::size_t& column : columns) ++column;
  return fmt::format("--columns {}", fmt::join(columns, ","));
}

std::string quoted(const Strings& cells) {
  return fmt::format("`{:.200}`", fmt::to_string(fmt::join(cells, "` `")));
}

class Chooser {
 public:
  Chooser(const Source& source, std::span<const Input> inputs, std::span<const Row> sample,
          Strings titles)
      : source_(source), rows_(sample), first_(sample[0]), titles_(std::move(titles)) {
    for (const Input& input : inputs) inputs_.push_back(input.name);
  }

  Columns run() {
    if (source_.format == Format::Table) find_header();
    result_.chosen =
        source_.columns.empty() ? usual_columns() : find_columns(source_.columns, titles_);
    if (result_.chosen.empty()) refuse_missing();
    const auto whole = std::ranges::find_if(rows_, [&](const Row& row) {
      return row.fields.size() > std::ranges::max(result_.chosen);
    });
    if (whole == rows_.end() && !rows_.empty()) refuse_missing();
    result_.width = std::max(titles_.size(), whole == rows_.end() ? 0 : whole->fields.size());
    note_unused();
    return std::move(result_);
  }

 private:
  const std::string& path() const { return source_.paths[0]; }

  [[noreturn]] void refuse_missing() const {
    const bool is_table = source_.format == Format::Table;
    const std::string wanted = source_.columns.empty()
                                   ? as_flag(first_columns(inputs_.size())).substr(2)
                                   : fmt::format("columns {}", fmt::join(source_.columns, ","));
    throw UserError(fmt::format(
        "{} has no {}{}: its first row is {}; see --columns, --delimiter and --format", path(),
        !is_table                   ? ""
        : source_.delimiter == '\t' ? "tab-separated "
                                    : "CSV ",
        wanted, quoted(is_table || titles_.empty() ? first_.fields : titles_)));
  }

  // Of the examples, leaving out the empty cells.
  Strings column(std::size_t at, std::size_t first_row = 0) const {
    Strings cells;
    for (const Row& row : rows_.subspan(first_row)) {
      if (at < row.fields.size() && !is_blank(row.fields[at])) cells.push_back(row.fields[at]);
    }
    return cells;
  }

  void find_header() {
    const bool by_name = !std::ranges::all_of(source_.columns, is_number<std::size_t>);
    if (!by_name && source_.header == false) return;
    for (std::size_t at = 0; at < std::min(rows_.size(), kRowsAboveHeader + 1); ++at) {
      const Strings& cells = rows_[at].fields;
      if (by_name ? find_columns(source_.columns, cells).empty()
                  : std::ranges::count_if(cells, std::not_fn(is_blank)) < std::ssize(inputs_))
        continue;
      if (!by_name && source_.header != true) {
        if (!is_header(at)) return;
        result_.notes.push_back(fmt::format("{}:{}: {} is taken as a header (--header)", path(),
                                            rows_[at].line, quoted(cells)));
      }
      titles_ = cells;
      result_.header_line = rows_[at].line;
      rows_ = rows_.subspan(at + 1);
      return;
    }
  }

  bool is_header(std::size_t at) const {
    const Strings& cells = rows_[at].fields;
    if (!std::ranges::all_of(cells, could_be_title)) return false;
    std::set<std::string> keys;
    for (const std::string& cell : cells) keys.insert(key_of(cell));
    const auto names_inputs = [&](const std::set<std::string>& known) {
      return std::ranges::count_if(keys, [&](auto& key) { return known.contains(key); }) >=
             std::ssize(inputs_);
    };
    std::set<std::string> usual = languages(true);
    usual.insert(kUsualTitles.begin(), kUsualTitles.end());
    for (const std::string& name : inputs_) usual.insert(key_of(name));
    if (names_inputs(usual) || is_pandas_index(cells, at + 1)) return true;

    bool suspect = inputs_.size() > 1 && names_inputs(languages(false));
    for (std::size_t i = 0; i < cells.size(); ++i)
      suspect |= stands_out(cells[i], column(i, at + 1));
    if (!suspect) return false;
    throw UserError(fmt::format("{}:{}: {} looks like a header; give --header yes, or --header no",
                                path(), rows_[at].line, quoted(cells)));
  }

  // Whether all the cells below have something in common that this one lacks.
  static bool stands_out(const std::string& cell, const Strings& below) {
    if (is_blank(cell) || below.empty()) return false;
    if (below.size() >= 2 && std::ranges::all_of(below, is_number<double>)) return true;
    if (below.size() < kRowsForEvidence) return false;
    for (const char* marks : {" ", "0123456789"}) {
      const auto has = [&](std::string_view text) {
        return trim(text).find_first_of(marks) != text.npos;
      };
      if (!has(cell) && std::ranges::all_of(below, has)) return true;
    }
    // A few labels, which all repeat.
    const std::multiset<std::string> values(below.begin(), below.end());
    return !values.contains(cell) &&
           std::set(below.begin(), below.end()).size() * 5 <= below.size() &&
           std::ranges::all_of(below, [&](const auto& value) { return values.count(value) > 1; });
  }

  bool numbers_rows(std::size_t first_row) const {
    const Strings cells = column(0, first_row);
    return !cells.empty() && std::ranges::all_of(cells, is_number<std::int64_t>);
  }

  bool is_pandas_index(const Strings& titles, std::size_t first_row) const {
    return titles.size() > inputs_.size() && (is_blank(titles[0]) || titles[0] == "Unnamed: 0") &&
           numbers_rows(first_row);
  }

  Positions usual_columns() const {
    const std::size_t count = inputs_.size();
    if (Positions named = find_columns(inputs_, titles_); !named.empty()) return named;
    if (source_.format == Format::JsonLines) {
      if (titles_.size() <= count) return first_columns(count);
      throw UserError(fmt::format("{} has the keys {}; choose {} with --columns", path(),
                                  quoted(titles_), count));
    }
    if (source_.format == Format::Conll && !titles_.empty() && count <= 2)
      return find_columns(count == 1 ? Strings{"form"} : Strings{"form", "upos"}, titles_);
    if (is_pandas_index(titles_, 0)) return first_columns(count, 1);

    Positions columns = first_columns(count);
    if (rows_.empty() || rows_.back().fields.size() <= count) return columns;
    if (source_.format == Format::Conll && count > 1) columns.back() = first_.fields.size() - 1;
    const Strings firsts = column(0);
    const bool counts =
        source_.format == Format::Conll
            ? std::ranges::all_of(firsts, [](auto& all) { return (all + " ").starts_with("1 "); })
            : numbers_rows(0) && firsts.size() > 1 &&
                  std::set(firsts.begin(), firsts.end()).size() == firsts.size();
    if (!counts) return columns;
    throw UserError(
        fmt::format("the first column of {} looks like an index; give {} to pass it over, or {}",
                    path(), as_flag(first_columns(count, 1)), as_flag(columns)));
  }

  void note_unused() {
    Strings unused;
    for (std::size_t at = 0; at < result_.width; ++at) {
      if (std::ranges::count(result_.chosen, at) != 0 || column(at).empty()) continue;
      const bool titled = at < titles_.size() && !is_blank(titles_[at]);
      unused.push_back(titled ? fmt::format("{} ({:.40})", at + 1, titles_[at])
                              : fmt::to_string(at + 1));
    }
    if (unused.empty()) return;
    result_.notes.push_back(fmt::format("{}: reading {}; unused: column {:.200}", path(),
                                        as_flag(result_.chosen),
                                        fmt::to_string(fmt::join(unused, ", "))));
  }

  const Source& source_;
  Strings inputs_;
  std::span<const Row> rows_;  // Below the header, once that is found.
  const Row& first_;
  Strings titles_;
  Columns result_;
};

}  // namespace

Columns choose_columns(const Source& source, std::span<const Input> inputs,
                       std::span<const Row> sample, Strings titles) {
  return sample.empty() ? Columns{} : Chooser(source, inputs, sample, std::move(titles)).run();
}

}  // namespace heed::text
