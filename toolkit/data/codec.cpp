// Maps the text fields of a record to a model's inputs.
#include "toolkit/data/codec.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "toolkit/data/text/unicode.h"

namespace heed::toolkit {
namespace {

Field describe(const frontend::Input& input, const frontend::Interface& interface) {
  const bool ids = !input.vocabulary.empty();
  if (input.lengths.size() > 1 || (ids && !input.shape.empty())) {
    throw UserError(fmt::format(
        "the input `{}` cannot be read from text, which holds one value or one sequence a field; "
        "`heed run` takes it as a tensor",
        input.name));
  }
  Field field{input.name, input.vocabulary, std::nullopt, input.shape};
  if (!input.lengths.empty()) field.length = input.lengths[0];
  field.labels = std::ranges::any_of(interface.vocabularies, [&](const auto& vocabulary) {
    return vocabulary.name == input.vocabulary && !vocabulary.special_ids;
  });
  field.target = input.name == interface.target;
  return field;
}

// Empty if a word is not a finite number.
text::Ids parse_numbers(std::string_view line) {
  text::Ids bits;
  for (const std::string_view word : text::words(line)) {
    float number = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    if (end != word.end() || error != std::errc() || !std::isfinite(number)) return {};
    bits.push_back(std::bit_cast<text::Id>(number));
  }
  return bits;
}

template <class Predicate>
std::optional<std::size_t> find_field(const Fields& fields, Predicate matches) {
  const auto found = std::ranges::find_if(fields, matches);
  return found == fields.end() ? std::nullopt : std::optional<std::size_t>(found - fields.begin());
}

}  // namespace

Fields text_fields(const frontend::Interface& interface) {
  if (interface.inputs.empty()) throw UserError("the model has no inputs to train on");
  Fields fields;
  for (const frontend::Input& input : interface.inputs)
    fields.push_back(describe(input, interface));
  for (Field& field : fields) {
    if (!field.length) continue;
    field.aligned = std::ranges::count(fields, field.length, &Field::length) > 1;
    // An end mark needs a special id in every field along the length, and has no tag.
    field.end_mark = std::ranges::none_of(fields, [&](const Field& other) {
      return other.length == field.length &&
             (other.vocabulary.empty() || other.labels ||
              (other.target && interface.task == frontend::Task::Tag));
    });
  }
  return fields;
}

std::vector<text::Input> text_inputs(const Fields& fields) {
  using enum text::Input::Kind;
  std::vector<text::Input> inputs;
  for (const Field& field : fields) {
    const auto labels = field.length ? Tags : Label;
    inputs.push_back({field.name,
                      field.vocabulary.empty() ? Numbers
                      : field.labels           ? labels
                                               : Text,
                      field.target});
  }
  return inputs;
}

Encoded Codec::encode(std::span<const std::string> texts, bool training) const {
  const std::int64_t most = training ? max_length : limit();
  Encoded result{Example(fields.size())};
  std::map<int, std::int64_t> lengths;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    const bool blank = text::is_blank(texts[i]);
    if (field.target && blank) continue;
    text::Ids& ids = result.example[i];
    ids = field.vocabulary.empty() ? parse_numbers(texts[i]) : tokeniser(field).encode(texts[i]);
    const std::int64_t count = std::ssize(ids) / field.width();
    if (blank && !field.end_mark) {
      result.fault = text::kEmptySide;
    } else if (ids.empty() && field.vocabulary.empty()) {
      result.fault = fmt::format("something other than numbers in `{}`", field.name);
    } else if (count * field.width() != std::ssize(ids) || (!field.length && count != 1)) {
      result.fault = fmt::format("the wrong number of values in `{}`", field.name);
    } else if (field.labels && std::ranges::count(ids, text::kUnknownLabel) > 0) {
      result.fault = "a label that training never saw";
    } else if (field.length && lengths.emplace(*field.length, count).first->second != count) {
      result.fault = "unequal numbers of tokens";
    } else if (count > most && window == 0) {
      result.fault = fmt::format("more than {} tokens{}", most, training ? " (--max-length)" : "");
    }
    if (field.end_mark && window == 0) ids.push_back(text::kEnd);
  }
  return result;
}

std::vector<Example> Codec::windows(Example example) const {
  std::vector<Example> parts;
  if (window == 0) {
    parts.push_back(std::move(example));
    return parts;
  }
  const text::Ids& ids = example[0];
  const std::int64_t count = ir::ceil_div(std::ssize(ids), window);
  const auto start = [&](std::int64_t part) {
    return ids.begin() + std::ssize(ids) * part / count;
  };
  for (std::int64_t part = 0; part < count; ++part)
    parts.push_back({text::Ids(start(part), start(part + 1))});
  return parts;
}

std::optional<std::size_t> target_field(const Fields& fields) {
  return find_field(fields, [](const Field& field) { return field.target; });
}

std::optional<std::size_t> source_field(const Fields& fields) {
  return find_field(fields, [](const Field& field) {
    return !field.target && field.length && !field.vocabulary.empty();
  });
}

std::int64_t Codec::target_tokens(const Example& example) const {
  const std::optional<std::size_t> field = target();
  return field ? std::ssize(example[*field]) : 1;
}

}  // namespace heed::toolkit
