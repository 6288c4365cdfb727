// Packs examples, groups them by length, and pads them into batches.
#include "toolkit/data/dataset.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace heed::toolkit {

void Dataset::add(const Example& example) {
  for (const text::Ids& field : example) longest_ = std::max(longest_, std::ssize(field));
  ++size_;
  fields_ = example.size();
  for (const text::Ids& ids : example) {
    ids_.insert(ids_.end(), ids.begin(), ids.end());
    starts_.push_back(std::ssize(ids_));
  }
}

std::int64_t Dataset::ids(std::int64_t example, std::size_t field) const {
  const std::size_t at = example * fields_ + field;
  return starts_[at + 1] - starts_[at];
}

std::vector<Example> Dataset::gather(const Indices& examples) const {
  std::vector<Example> batch;
  for (const std::size_t index : examples) {
    Example& example = batch.emplace_back();
    for (std::size_t at = index * fields_; at < (index + 1) * fields_; ++at) {
      example.emplace_back(ids_.begin() + starts_[at], ids_.begin() + starts_[at + 1]);
    }
  }
  return batch;
}

std::vector<Dataset::Indices> plan_batches(const Dataset& data, const Fields& fields,
                                           BatchSize size, runtime::Random* random) {
  // By the target's length, which costs most, and then by the longest other field's.
  using Key = std::pair<std::int32_t, std::int32_t>;
  std::vector<Key> keys(data.size());
  for (std::int64_t example = 0; example < data.size(); ++example) {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      std::int32_t& length = fields[i].target ? keys[example].first : keys[example].second;
      length =
          std::max(length, static_cast<std::int32_t>(data.ids(example, i) / fields[i].width()));
    }
  }
  Dataset::Indices order(data.size());
  std::iota(order.begin(), order.end(), 0);
  if (random != nullptr) random->shuffle(order);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t example) { return keys[example]; });

  std::vector<Dataset::Indices> batches;
  std::int32_t longest = 0;
  for (const std::uint32_t example : order) {
    const std::int32_t length = std::max(keys[example].first, keys[example].second);
    longest = std::max(longest, length);
    const std::int64_t room = size.tokens > 0 ? size.tokens / longest : size.examples;
    if (batches.empty() || std::ssize(batches.back()) >= room) {
      batches.emplace_back();
      longest = length;
    }
    batches.back().push_back(example);
  }
  if (random != nullptr) random->shuffle(batches);
  return batches;
}

namespace {

runtime::BatchShape batch_shape(const Fields& fields, std::span<const Example> examples) {
  runtime::BatchShape shape{std::ssize(examples)};
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i].length) continue;
    const std::size_t length = *fields[i].length;
    if (shape.lengths.size() <= length) {
      shape.lengths.resize(length + 1, std::vector<std::int32_t>(examples.size(), 1));
    }
    for (std::size_t b = 0; b < examples.size(); ++b) {
      const std::int64_t count = std::ssize(examples[b][i]) / fields[i].width();
      if (count > 0) shape.lengths[length][b] = static_cast<std::int32_t>(count);
    }
  }
  return shape;
}

}  // namespace

runtime::Inputs pad(const Fields& fields, std::span<const Example> examples) {
  runtime::Inputs inputs{batch_shape(fields, examples)};
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    ir::Shape shape{inputs.batch.size};
    if (field.length) shape.push_back(inputs.batch.longest(*field.length));
    shape.insert(shape.end(), field.shape.begin(), field.shape.end());
    const runtime::Tensor& tensor = inputs.tensors[field.name] =
        runtime::zeros(field.vocabulary.empty() ? runtime::DType::F32 : runtime::DType::I32, shape);
    auto* row = reinterpret_cast<text::Id*>(tensor.data);
    for (const Example& example : examples) {
      std::ranges::copy(example[i], row);
      row += tensor.size() / inputs.batch.size;
    }
  }
  return inputs;
}

}  // namespace heed::toolkit
