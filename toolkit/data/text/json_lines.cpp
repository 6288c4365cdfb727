// Flattens each line's JSON as it is parsed, so that no nesting costs stack or memory.
#include "toolkit/data/text/json_lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "ir/error.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMostKeys = 1000;
constexpr std::size_t kDeepestName = 8;  // What lies deeper counts as a list.

[[noreturn]] void refuse_document(const LineReader& lines) {
  throw UserError(
      fmt::format("{0} is one JSON array, and must have an object on each line, as `jq -c '.[]' "
                  "{0}` writes them",
                  lines.name()));
}

// nlohmann's parser calls these methods for what it meets.
class Flattener {
 public:
  explicit Flattener(const LineReader& lines) : lines_(lines) {}

  bool is_array = false;
  Strings names;  // Of an object's fields.
  Strings fields;

  bool null() { return add(""); }
  bool boolean(bool truth) { return add(truth ? "true" : "false"); }
  bool number_integer(Json::number_integer_t number) { return add(std::to_string(number)); }
  bool number_unsigned(Json::number_unsigned_t number) { return add(std::to_string(number)); }
  bool number_float(Json::number_float_t, const std::string& written) { return add(written); }
  bool string(const std::string& text) { return add(text); }
  bool binary(const Json::binary_t&) { return false; }

  bool start_object(std::size_t) {
    if (is_array) refuse_document(lines_);
    if (lists_ > 0 || path_.size() == kDeepestName) return start_array(0);
    path_.emplace_back();
    return true;
  }
  bool key(const std::string& name) {
    if (lists_ == 0) path_.back() = name;
    return true;
  }
  bool end_object() {
    if (lists_ > 0) return end_array();
    path_.pop_back();
    return true;
  }
  bool start_array(std::size_t) {
    if (path_.empty() && !is_array) return is_array = true;
    add("");
    ++lists_;
    return true;
  }
  bool end_array() {
    lists_ = std::max(lists_ - 1, 0);
    return true;
  }
  bool parse_error(std::size_t byte, const std::string&, const Json::exception&) {
    throw UserError(
        fmt::format("{}: byte {} is not valid here; JSON Lines has a whole object on each line",
                    lines_.where(), byte));
  }

 private:
  bool add(const std::string& text) {
    if (path_.empty() && !is_array)
      throw UserError(lines_.where() + ": this is neither a JSON object nor an array");
    require_text(text, [this] { return lines_.where(); });
    if (lists_ > 0) {
      if (!text.empty() && !fields.back().empty()) fields.back() += kItemSeparator;
      fields.back() += text;
      return true;
    }
    if (fields.size() == kMostKeys) {
      throw UserError(
          fmt::format("{}: a line may have at most {} fields", lines_.where(), kMostKeys));
    }
    std::string& name = names.emplace_back();
    for (const std::string& part : path_) name += (name.empty() ? "" : ".") + part;
    fields.push_back(text);
    return true;
  }

  const LineReader& lines_;
  Strings path_;   // The current key of each open object.
  int lists_ = 0;  // How many are open within the current field.
};

Flattener flatten(const std::string& line, const LineReader& lines) {
  Flattener flat(lines);
  if (!is_blank(line)) Json::sax_parse(line, &flat);
  return flat;
}

}  // namespace

Strings json_keys(LineReader lines, bool arrays_are_rows) {
  Strings keys;
  for (auto line = lines.next(); line && lines.number() <= kSampledRows; line = lines.next()) {
    if (!arrays_are_rows && trim(*line).starts_with('[')) refuse_document(lines);
    const Flattener flat = flatten(*line, lines);
    for (const std::string& name : flat.names) {
      if (!flat.is_array && keys.size() < kMostKeys && std::ranges::count(keys, name) == 0)
        keys.push_back(name);
    }
  }
  return keys;
}

std::string parse_json_string(const std::string& line, const LineReader& lines) {
  return is_blank(line) ? "" : flatten("[" + line + "]", lines).fields.at(0);
}

void read_json_lines(LineReader lines, const Strings& keys, const VisitRow& visit) {
  while (const auto line = lines.next()) {
    Flattener flat = flatten(*line, lines);
    Row row{lines.number(), Strings(keys.size())};
    for (std::size_t i = 0; i < flat.names.size() && !flat.is_array; ++i) {
      const auto key = std::ranges::find(keys, flat.names[i]);
      if (key != keys.end()) row.fields[key - keys.begin()] = std::move(flat.fields[i]);
    }
    if (flat.is_array) row.fields = std::move(flat.fields);
    if (!visit(std::move(row))) return;
  }
}

}  // namespace heed::text
