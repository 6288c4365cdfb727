// Reads --columns against a table's first rows. Without that flag it goes by the columns' titles,
// or else takes the first; and it stops where the rows suggest a mistake.
#include "toolkit/data/text/columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <set>
#include <utility>

#include "ir/error.h"
#include "toolkit/data/text/titles.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

using Positions = std::vector<std::size_t>;

constexpr std::size_t kRowsAboveHeader = 10;  // Room for a title and notes.
constexpr std::size_t kMaxColumn = 16384;
constexpr std::size_t kRowsForEvidence = 10;

template <class Number>
bool is_number(std::string_view cell) {
  cell = trim(cell);
  Number number{};
  return !cell.empty() && std::from_chars(cell.begin(), cell.end(), number).ptr == cell.end();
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
    std::size_t number = std::ranges::find(titles, title_key(name), title_key) - titles.begin() + 1;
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

// Whether all the cells below have something in common that this one lacks.
bool stands_out(const std::string& cell, const Strings& below) {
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

// pandas and R give their row numbers no title, and pandas calls that `Unnamed: 0` when it reads
// it.
bool is_untitled(const std::string& title) {
  return is_blank(title) || title.starts_with("Unnamed: ");
}

class Chooser {
 public:
  Chooser(const Source& source, std::span<const Input> inputs, std::span<const Row> sample,
          Strings titles)
      : source_(source),
        inputs_(inputs),
        rows_(sample),
        first_(sample[0]),
        titles_(std::move(titles)) {
    for (const Input& input : inputs) names_.push_back(input.name);
  }

  Columns run() {
    if (source_.format == Format::Table) find_header();
    result_.chosen = !source_.columns.empty() ? find_columns(source_.columns, titles_)
                     : source_.format_1       ? first_columns(inputs_.size())
                     : titles_.empty()        ? by_position()
                                              : by_title();
    if (result_.chosen.empty()) refuse_missing();
    const auto whole = std::ranges::find_if(rows_, [&](const Row& row) {
      return row.fields.size() > std::ranges::max(result_.chosen);
    });
    if (whole == rows_.end() && !rows_.empty()) refuse_missing();
    result_.width = std::max(titles_.size(), whole == rows_.end() ? 0 : whole->fields.size());
    describe();
    return std::move(result_);
  }

 private:
  const std::string& path() const { return source_.paths[0]; }

  [[noreturn]] void refuse_missing() const {
    const std::string wanted = source_.columns.empty()
                                   ? as_flag(first_columns(inputs_.size())).substr(2)
                                   : fmt::format("columns {}", fmt::join(source_.columns, ","));
    if (source_.format != Format::Table && !titles_.empty())
      throw UserError(
          fmt::format("{} has no {}, but {}; see --columns", path(), wanted, quoted(titles_)));
    throw UserError(fmt::format(
        "{} has no {}{}: its first row is {}; see --columns, --delimiter and --format", path(),
        source_.format != Format::Table ? ""
        : source_.delimiter == '\t'     ? "tab-separated "
                                        : "CSV ",
        wanted, quoted(first_.fields)));
  }

  // Of the examples, leaving out the empty cells.
  Strings column(std::size_t at, std::size_t first_row = 0) const {
    Strings cells;
    for (const Row& row : rows_.subspan(first_row)) {
      if (at < row.fields.size() && !is_blank(row.fields[at])) cells.push_back(row.fields[at]);
    }
    return cells;
  }

  bool is_whole_numbers(std::size_t at, std::size_t first_row = 0) const {
    const Strings cells = column(at, first_row);
    return !cells.empty() && std::ranges::all_of(cells, is_number<std::int64_t>);
  }

  // R's header has no cell above the row numbers.
  Strings as_titles(std::size_t at) const {
    Strings cells = rows_[at].fields;
    const bool narrow = std::ranges::all_of(rows_.subspan(at + 1), [&](const Row& row) {
      return row.fields.size() == cells.size() + 1;
    });
    if (narrow && is_whole_numbers(0, at + 1) && !source_.format_1) cells.insert(cells.begin(), "");
    return cells;
  }

  void find_header() {
    const bool by_name = !std::ranges::all_of(source_.columns, is_number<std::size_t>);
    if (!by_name && source_.header == false) return;
    for (std::size_t at = 0; at < std::min(rows_.size(), kRowsAboveHeader + 1); ++at) {
      const Strings cells = as_titles(at);
      if (by_name ? find_columns(source_.columns, cells).empty()
                  : std::ranges::count_if(cells, std::not_fn(is_blank)) < std::ssize(inputs_))
        continue;
      if (!by_name && source_.header != true) {
        if (!is_header(cells, at)) return;
        result_.notes.push_back({fmt::format("{}:{}: {} is taken as a header (--header)", path(),
                                             rows_[at].line, quoted(rows_[at].fields))});
      }
      titles_ = cells;
      result_.header_line = rows_[at].line;
      rows_ = rows_.subspan(at + 1);
      return;
    }
  }

  // pandas calls columns that have no names 0, 1, 2 and so on.
  bool counts_columns(const Strings& cells, std::size_t at) const {
    std::size_t next = 0;
    bool above_text = false;
    for (std::size_t i = is_blank(cells[0]) ? 1 : 0; i < cells.size(); ++i) {
      if (cells[i] != std::to_string(next++)) return false;
      above_text |= std::ranges::count_if(column(i, at + 1), is_number<double>) == 0;
    }
    return next > 1 && above_text && at + 1 < rows_.size();
  }

  bool is_header(const Strings& cells, std::size_t at) const {
    if (counts_columns(cells, at)) return true;
    if (!std::ranges::all_of(cells, could_be_title)) return false;
    std::set<std::string> keys;
    for (const std::string& cell : cells) keys.insert(title_key(cell));
    const auto enough = [&](const auto& is_known) {
      return std::ranges::count_if(keys, is_known) >= std::ssize(inputs_);
    };
    const auto is_plain_title = [&](const std::string& key) {
      return std::ranges::count(names_, key, title_key) != 0 ||
             std::ranges::count(source_.titles, key, title_key) != 0 || is_usual_title(key) ||
             names_language(key);
    };
    const bool indexed =
        cells.size() > inputs_.size() && is_untitled(cells[0]) && is_whole_numbers(0, at + 1);
    if (indexed || enough(is_plain_title)) return true;

    bool suspect = inputs_.size() > 1 && enough(is_language_code);
    for (std::size_t i = 0; i < cells.size(); ++i)
      suspect |= stands_out(cells[i], column(i, at + 1));
    if (!suspect) return false;
    throw UserError(fmt::format("{}:{}: {} looks like a header; give --header yes, or --header no",
                                path(), rows_[at].line, quoted(cells)));
  }

  // Empty unless each input has one title that suits it, and no two have the same.
  Positions by_role() const {
    Positions found;
    for (Input input : inputs_) {
      input.target = input.target && inputs_.size() > 1;
      const auto fits = [&](const std::string& title) { return suits(title, input); };
      const std::size_t at = std::ranges::find_if(titles_, fits) - titles_.begin();
      if (std::ranges::count_if(titles_, fits) != 1 || std::ranges::count(found, at) != 0)
        return {};
      found.push_back(at);
    }
    return found;
  }

  Positions by_title() const {
    const std::size_t count = inputs_.size();
    const Strings universal = count == 1 ? Strings{"form"} : Strings{"form", "upos"};
    for (Positions found : {find_columns(source_.titles, titles_), find_columns(names_, titles_),
                            by_role(), find_columns(universal, titles_)}) {
      if (found.size() == count) return found;
    }
    std::size_t first = 0;
    while (first + count < titles_.size() && is_untitled(titles_[first]) && is_whole_numbers(first))
      ++first;
    const std::span<const std::string> rest = std::span(titles_).subspan(first);
    const auto is_language = [](const std::string& title) {
      return is_language_code(title) || names_language(title);
    };
    if (rest.size() <= count || std::ranges::all_of(rest.subspan(count), is_blank) ||
        (count > 1 && std::ranges::all_of(rest.first(count), is_language)))
      return first_columns(count, first);
    throw UserError(fmt::format("{} has the columns {}; name those for {} with --columns", path(),
                                quoted(titles_), quoted(names_)));
  }

  Positions by_position() const {
    const std::size_t count = inputs_.size();
    Positions columns = first_columns(count);
    if (rows_.back().fields.size() <= count) return columns;
    if (source_.format == Format::Conll && count > 1) columns.back() = first_.fields.size() - 1;
    const Strings firsts = column(0);
    const bool counts =
        source_.format == Format::Conll
            ? std::ranges::all_of(firsts, [](auto& all) { return (all + " ").starts_with("1 "); })
            : is_whole_numbers(0) && firsts.size() > 1 &&
                  std::set(firsts.begin(), firsts.end()).size() == firsts.size();
    if (!counts) return columns;
    throw UserError(
        fmt::format("the first column of {} looks like an index; give {} to pass it over, or {}",
                    path(), as_flag(first_columns(count, 1)), as_flag(columns)));
  }

  void describe() {
    const auto is_titled = [&](std::size_t at) {
      return at < titles_.size() && !is_blank(titles_[at]) && !is_number<double>(titles_[at]);
    };
    const auto label = [&](std::size_t at) {
      return is_titled(at) ? fmt::format("`{:.40}`", titles_[at])
                           : fmt::format("column {}", at + 1);
    };
    Strings used;
    const bool titled = std::ranges::all_of(result_.chosen, is_titled);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      used.push_back(fmt::format("{} from {}", names_[i], label(result_.chosen[i])));
      if (titled) result_.titles.push_back(titles_[result_.chosen[i]]);
    }
    Strings unused;
    for (std::size_t at = 0; at < result_.width; ++at) {
      if (std::ranges::count(result_.chosen, at) == 0 && !column(at).empty())
        unused.push_back(label(at));
    }
    if (unused.empty() && (!titled || !source_.columns.empty())) return;
    const std::string text =
        fmt::format("{}: reading {}{}{:.200}", path(), fmt::join(used, ", "),
                    unused.empty() ? "" : "; unused: ", fmt::to_string(fmt::join(unused, ", ")));
    result_.notes.push_back({text, !unused.empty() && source_.columns.empty()});
  }

  const Source& source_;
  std::span<const Input> inputs_;
  Strings names_;              // Of the inputs.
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
