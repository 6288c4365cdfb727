// Chooses the shards, and counts down the gradients that each still waits for.
#include "toolkit/train/shards.h"

#include <algorithm>

namespace heed::toolkit {
namespace {

// A megabyte is enough to hide a message's fixed cost, and little enough to be ready early.
constexpr std::int64_t kShardRows = 256;
// This bounds the messages that are under way at once.
constexpr std::int64_t kMostShardsEach = 32;

}  // namespace

Shards cut(const ParameterBlock& like, int ranks) {
  const std::int64_t rows = like.trained_shape()[0];
  const std::int64_t width = like.trained_shape()[1];
  const std::int64_t each =
      ranks == 1 ? 1 : std::min(ir::ceil_div(rows, ranks * kShardRows), kMostShardsEach);
  const std::int64_t count = std::min(each * ranks, rows);
  Shards shards;
  for (int i = 0; i < count; ++i) {
    const std::int64_t first = rows * i / count;
    shards.push_back({first * width, {rows * (i + 1) / count - first, width}, i % ranks, i});
  }
  return shards;
}

ShardWatch::ShardWatch(runtime::Executable& program, const ParameterBlock& gradients,
                       const Shards& shards)
    : program_(program), shards_(shards), outputs_(shards.size()) {
  for (std::size_t i = 0; i < gradients.parameters().size(); ++i) {
    const runtime::PortHandle output =
        program.port(ir::Port::parameter(gradients.parameters()[i].name).gradient());
    const std::span<float> gradient = gradients.values(i);
    for (const Shard& shard : shards) {
      const std::span<float> part = shard.of(gradients.data());
      if (part.data() >= gradient.data() + gradient.size() ||
          gradient.data() >= part.data() + part.size())
        continue;
      parts_.emplace(output, shard.index);
      ++outputs_[shard.index];
    }
  }
}

void ShardWatch::during(const std::function<void()>& run,
                        const std::function<void(const Shard&)>& finished) {
  std::vector<int> waiting = outputs_;
  program_.on_output([&](runtime::PortHandle output) {
    for (auto [part, end] = parts_.equal_range(output); part != end; ++part) {
      if (--waiting[part->second] == 0) finished(shards_[part->second]);
    }
  });
  try {
    run();
  } catch (...) {
    program_.on_output({});
    throw;
  }
  program_.on_output({});
  for (const Shard& shard : shards_) {
    if (waiting[shard.index] > 0 || outputs_[shard.index] == 0) finished(shard);
  }
}

}  // namespace heed::toolkit
