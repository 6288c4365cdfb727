// Maps the text fields of a record to a model's inputs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "toolkit/data/text/record.h"
#include "toolkit/data/text/tokeniser.h"

namespace heed::toolkit {

// One input of the model, and so one file or column of its corpus.
struct Field {
  std::string name;
  std::string vocabulary;     // Empty for numbers.
  std::optional<int> length;  // A position in Interface::lengths.
  ir::Shape shape;            // Of each position.
  bool labels = false;
  bool aligned = false;  // Another field has the same length, token for token.
  bool end_mark = false;
  bool target = false;

  std::int64_t width() const { return ir::element_count(shape); }
};

using Fields = std::vector<Field>;

// Throws UserError if the inputs cannot be written as lines of text.
Fields text_fields(const frontend::Interface& interface);

// The position of the target among the fields.
std::optional<std::size_t> target_field(const Fields& fields);
// The first field that is a sequence of tokens and not the target.
std::optional<std::size_t> source_field(const Fields& fields);
std::vector<text::Input> text_inputs(const Fields& fields);

// For each field its ids, end mark included, or the bits of its floats.
using Example = std::vector<text::Ids>;

using Tokenisers = std::map<std::string, text::Tokeniser>;  // By vocabulary.

// Of the training targets. They bound an output's length unless the user does.
struct TargetLengths {
  std::int64_t longest = 0;
  double per_source_token = 0;
};

struct Encoded {
  Example example;
  std::string fault;  // Why the example cannot be used, as in "an unknown label"; or empty.
};

// The most tokens in a text that a trained model reads, unless training allowed more.
inline constexpr std::int64_t kLongestText = 8192;

struct Codec {
  Fields fields;
  Tokenisers tokenisers;
  std::int64_t max_length = 0;  // In training. In tokens, without the end mark.
  std::int64_t window = 0;      // If not 0, a text is cut into examples of at most so many tokens.

  std::int64_t limit() const { return std::max(max_length, kLongestText); }

  // An empty target gives no ids at all, so that prediction can leave it out.
  Encoded encode(std::span<const std::string> texts, bool training = false) const;
  Encoded encode(const text::Record& record, bool training = false) const {
    return record.fault.empty() ? encode(record.fields, training) : Encoded{{}, record.fault};
  }
  // Of nearly equal lengths. Without a `window`, the example itself.
  std::vector<Example> windows(Example example) const;

  const text::Tokeniser& tokeniser(const Field& field) const {
    return tokenisers.at(field.vocabulary);
  }
  std::optional<std::size_t> target() const { return target_field(fields); }
  std::optional<std::size_t> source() const { return source_field(fields); }
  // What the loss is divided by: the target's tokens, or 1 if there is no target.
  std::int64_t target_tokens(const Example& example) const;
};

}  // namespace heed::toolkit
