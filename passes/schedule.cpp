// Chooses each kernel's schedule, from what the kernel computes and from the target.
#include <algorithm>

#include "passes/cost_model.h"
#include "passes/plan.h"

namespace heed::passes {
namespace {

using namespace ir;
using Kind = Schedule::Kind;

class Scheduler {
 public:
  Scheduler(const Plan& plan, const Kernel& kernel, const CompileOptions& options)
      : plan_(plan),
        graph_(plan.graph),
        kernel_(kernel),
        first_(graph_[kernel.first()]),
        rows_(kernel.region.rows),
        options_(options),
        target_(options.target) {}

  Schedule choose() const {
    if (target_.gpu) return for_gpu();
    if (first_.is<op::Distinct>()) return {Kind::Distinct, {rows_}};
    if (first_.is<op::Pack>()) return pack();
    if (graph_.is_product(first_)) return rows_.empty() ? outer_product() : product();
    if (rows_.empty()) return features();
    return has_pairwise_scratch() ? row_groups() : rows();
  }

 private:
  Schedule for_gpu() const {
    if (!graph_.is_product(first_))
      return {first_.is<op::Scatter>() && first_.type.rows.empty() ? Kind::Scatter : Kind::Rows,
              {rows_}};
    return {.kind = rows_.empty() ? Kind::OuterProduct : Kind::Product,
            .grid = {rows_.empty() ? first_.as<op::Dot>()->over : rows_},
            .library = cost::uses_library(options_, graph_, first_, !kernel_.bound.empty())};
  }

  // In elements, for one point of the kernel's rows.
  std::int64_t work() const {
    constexpr int kMostLoops = 3;
    std::int64_t total = 0;
    for (const LoopNest& nest : kernel_.nests) {
      const Node& node = graph_[nest.items[0].value];
      std::int64_t work = element_count(nest_shape(graph_, nest));
      Rows rows = node.type.rows;
      if (is_reduction(graph_, nest)) {
        for (const Value operand : node.operands) {
          work = std::max(work, element_count(graph_[operand].type.shape));
          rows |= graph_[operand].type.rows;
        }
      }
      for (int loops = std::min((rows - rows_ - kernel_.bound).size(), kMostLoops); loops > 0;
           --loops)
        work *= cost::kTypicalLength;
      total += work;
    }
    return total;
  }

  // Points go in memory order, unless those of one example all read the same other rows. A unit of
  // half a block gives each of 16 threads a task, in a loop over 64 rows of 512 features.
  Schedule rows() const {
    const std::int64_t block = std::clamp<std::int64_t>(cost::kTaskElements / work(), 1, 256);
    return {Kind::Rows,
            {.rows = rows_,
             .by_example = reads_other_rows(graph_, kernel_),
             .block = block,
             .unit = ceil_div(block, 2)}};
  }

  // Such a kernel reads a whole sequence for each of its points, as recomputed attention does.
  bool has_pairwise_scratch() const {
    const auto is_scratch = [&](Value x) {
      return plan_.buffers.at(x).space == Buffer::Space::Scratch;
    };
    const auto is_pairwise = [&](const LoopNest& nest) {
      return !(rows_ | kernel_.bound).covers(graph_[nest.items[0].value].type.rows);
    };
    return kernel_.region.kind == Region::Kind::Fused &&
           std::ranges::any_of(kernel_.writes, is_scratch) &&
           std::ranges::any_of(kernel_.nests, is_pairwise);
  }

  // A window of 32 positions, each of 256 features, fills a 32 KiB L1 cache. Eight points use it
  // before the next is loaded.
  Schedule row_groups() const {
    constexpr std::int64_t kTogether = 8;
    return {.kind = Kind::RowGroups,
            .grid = {.rows = rows_, .by_example = true, .block = kTogether, .unit = kTogether},
            .window = 32};
  }

  Schedule features() const {
    constexpr std::int64_t kMostTasks = 128;
    // A task has at least a row of a matrix, a vector of a vector, or two vectors of a reduction.
    std::int64_t pieces = 1;
    for (const LoopNest& nest : kernel_.nests) {
      const Shape& shape = nest_shape(graph_, nest);
      const int least = is_reduction(graph_, nest) ? 2 * target_.lanes
                        : shape.size() == 1        ? target_.lanes
                                                   : 1;
      if (!shape.empty()) pieces = std::max(pieces, ceil_div(shape[0], least));
    }
    return {Kind::Features,
            {.columns = std::clamp<std::int64_t>(work() / cost::kTaskElements, 1,
                                                 std::min(pieces, kMostTasks))}};
  }

  Schedule pack() const {
    constexpr std::int64_t kWordsForATask = 16;
    const Type& type = first_.type;
    // A matrix whose rows are the product's columns is transposed, one square of vectors at a time.
    const std::int64_t height = first_.as<op::Pack>()->axis == 1
                                    ? target_.lanes
                                    : kWordsForATask * 4 / byte_size(type.element);
    return {.kind = Kind::Pack,
            .grid = rows_.empty() ? Grid{.columns = ceil_div(type.shape[0], height)}
                                  : Grid{.rows = rows_, .block = height, .unit = height},
            .panel = target_.tile(type.element).panel,
            .height = height};
  }

  const Type& packed() const { return graph_[first_.operands[1]].type; }
  const ProductTile& tile() const { return target_.tile(packed().element); }

  // As many as `wanted`, unless they would be too narrow; and enough for each to fit a block.
  std::int64_t column_groups(std::int64_t wanted) const {
    constexpr std::int64_t kNarrowest = 64;
    const std::int64_t columns = first_.type.shape.back();
    return std::max(std::min(wanted, (columns + kNarrowest / 2 - 1) / kNarrowest),
                    ceil_div(columns, tile().block_columns));
  }

  Schedule product() const {
    // Further loop nests need whole rows of the result, and so many of those stay in the cache.
    constexpr std::int64_t kWholeRows = 48;
    const bool whole_rows = kernel_.nests.size() > 1;
    // One step of a loop has few rows, so its columns are cut as finely as they can be.
    const std::int64_t groups = column_groups(kernel_.bound.empty() ? 2 : first_.type.shape.back());
    return {.kind = whole_rows ? Kind::ProductRows : Kind::Product,
            .grid = {.rows = rows_,
                     .block = whole_rows ? kWholeRows : tile().block_rows,
                     .unit = tile().row_multiple,
                     .enough = cost::rows_for_a_thread(target_, packed()),
                     .columns = whole_rows ? 1 : groups},
            .panel = tile().panel,
            .groups = groups};
  }

  Schedule outer_product() const {
    const Shape& shape = first_.type.shape;
    const std::int64_t height =
        std::min(round_up(ceil_div(shape[0], tile().gradient_blocks), tile().gradient_row_multiple),
                 tile().block_rows);
    const std::int64_t groups = column_groups(1);
    return {.kind = Kind::OuterProduct,
            .grid = {.rows = first_.as<op::Dot>()->over,
                     .columns = ceil_div(shape[0], height) * groups,
                     .most_parts = ceil_div(shape.back(), tile().panel) / groups},
            .panel = tile().panel,
            .groups = groups,
            .height = height};
  }

  const Plan& plan_;
  const Graph& graph_;
  const Kernel& kernel_;
  const Node& first_;
  Rows rows_;
  const CompileOptions& options_;
  const TargetInfo& target_;
};

}  // namespace

void schedule(Plan& plan, const CompileOptions& options) {
  for (Kernel& kernel : plan.kernels) {
    const Schedule& chosen = kernel.schedule = Scheduler(plan, kernel, options).choose();
    // Where a nest runs for all of a task's points before the next begins, each needs its scratch.
    const std::size_t together = chosen.kind == Kind::RowGroups     ? kernel.nests.size()
                                 : chosen.kind == Kind::ProductRows ? 1
                                                                    : 0;
    for (std::size_t nest = 0; nest < together; ++nest) {
      for (const LoopNest::Item& item : kernel.nests[nest].items) {
        const auto buffer = plan.buffers.find(item.value);
        if (buffer != plan.buffers.end() && buffer->second.space == Buffer::Space::Scratch)
          buffer->second.points = chosen.grid.block;
      }
    }
  }
}

}  // namespace heed::passes
