// Examples packed into little more memory than their ids, and their batches.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "runtime/inputs.h"
#include "runtime/random.h"
#include "toolkit/data/codec.h"

namespace heed::toolkit {

class Dataset {
 public:
  using Indices = std::vector<std::uint32_t>;

  void add(const Example& example);

  std::int64_t size() const { return size_; }
  // The most ids in any field.
  std::int64_t longest() const { return longest_; }
  std::int64_t ids(std::int64_t example, std::size_t field) const;
  std::vector<Example> gather(const Indices& examples) const;

 private:
  std::int64_t size_ = 0;
  std::int64_t longest_ = 0;
  std::size_t fields_ = 0;
  // Deques grow without copying, so the peak is the final size.
  std::deque<text::Id> ids_;
  std::deque<std::int64_t> starts_{0};
};

struct BatchSize {
  std::int64_t examples = 64;
  std::int64_t tokens = 0;  // If not 0, this bounds a batch's longest side, padding included.
};

// Outside training, a batch with more tokens on a side, padding included, is taken in parts.
inline constexpr std::int64_t kMostTokensAtOnce = 16384;

// Groups examples of similar length. With `random`, equals and the batches are in shuffled order.
std::vector<Dataset::Indices> plan_batches(const Dataset& data, const Fields& fields,
                                           BatchSize size, runtime::Random* random = nullptr);

// The examples as a model's inputs, padded with zeros. A field without ids is all padding; another
// must then give its length, or that is 1.
runtime::Inputs pad(const Fields& fields, std::span<const Example> examples);

}  // namespace heed::toolkit
