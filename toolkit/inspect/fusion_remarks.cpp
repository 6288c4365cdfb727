// Reads from the plan's kernels whether each attention, product and cell was fused, and if not why.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "passes/storage.h"
#include "toolkit/inspect/remarks.h"

namespace heed::toolkit {
namespace {

using namespace ir;
using passes::Read;

class FusionReader {
 public:
  FusionReader(const Plan& plan, const std::vector<bool>& forward)
      : graph_(plan.graph), forward_(forward), home_(graph_.size()), readers_(graph_.size()) {
    for (const Kernel& kernel : plan.kernels) {
      for (Value value = kernel.region.begin; value < kernel.region.end; ++value) {
        home_[value] = &kernel;
        if (!graph_[value].stored || !forward[value]) continue;
        for (const Read& read : passes::reads_of(graph_, value)) {
          if (read.shifted.empty()) readers_[read.source].push_back(value);
        }
      }
    }
  }

  passes::Remarks run() {
    for (Value value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      if (node.is<op::SoftmaxGrad>()) attention_gradient(value);
      if (!forward_[value]) continue;
      if (node.is<op::Softmax>()) attention(value);
      if (graph_.is_product(node)) product(value);
      if (home_[value] && home_[value]->region.end == value + 1) elementwise(value);
    }
    return std::move(remarks_);
  }

 private:
  void say(Value value, bool fused, const std::string& message, const std::string& advice = "") {
    remarks_.push_back({passes::Remark::Kind::Fused, fused, graph_[value].where,
                        passes::describe(graph_, value), message, advice});
  }

  template <class Test>
  auto count_in_kernel(Value value, const Test& test) const {
    const Region& region = home_[value]->region;
    return std::count_if(graph_.nodes.begin() + region.begin, graph_.nodes.begin() + region.end,
                         test);
  }

  // A part of the score that has all of the softmax's rows, and comes from another kernel.
  std::optional<Value> stray_score(Value softmax) const {
    std::optional<Value> stray;
    std::set<Value> seen;
    for (std::vector<Value> pending{softmax}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      for (const Read& read : passes::reads_of(graph_, value)) {
        const Node& source = graph_[read.source];
        // What the step before left, such as coverage, is not part of this step's score.
        if (!source.stored || !read.shifted.empty() || source.is<op::Carry>() ||
            !source.type.rows.covers(graph_[softmax].type.rows) || !seen.insert(read.source).second)
          continue;
        if (home_[read.source] == home_[softmax]) {
          pending.push_back(read.source);
        } else if (!stray || home_[read.source]->region.kind == Region::Kind::Product) {
          stray = read.source;
        }
      }
    }
    return stray;
  }

  // The nearest sum over the softmax's index that is made from its weights.
  std::optional<Value> weighted_sum(Value softmax) const {
    const IndexId index = graph_[softmax].as<op::Softmax>()->index;
    std::vector<Value> queue{softmax};
    for (std::size_t i = 0; i < queue.size(); ++i) {
      for (const Value reader : readers_[queue[i]]) {
        const Node& node = graph_[reader];
        if (node.is<op::Dot>() && node.as<op::Dot>()->over.has(index)) return reader;
        if (node.type.rows.has(index) && std::ranges::count(queue, reader) == 0)
          queue.push_back(reader);
      }
    }
    return {};
  }

  std::string why_apart(Value first, Value second) const {
    if (home_[first]->bound != home_[second]->bound) return "only one of them is in the loop";
    if (home_[first]->region.rows != home_[second]->region.rows) {
      return fmt::format("one kernel runs over {} and the other over {}",
                         print(graph_, home_[first]->region.rows),
                         print(graph_, home_[second]->region.rows));
    }
    return "another kernel's result, or another position, is needed between them";
  }

  void attention(Value softmax) {
    const std::optional<Value> stray = stray_score(softmax);
    const std::optional<Value> sum = weighted_sum(softmax);
    const bool has_query = (graph_[softmax].type.rows - Rows{kBatch}).size() > 1;
    if (stray && home_[*stray]->region.kind == Region::Kind::Product) {
      say(softmax, false,
          fmt::format("the score has the matrix product `{}` over {}, which is a kernel of its "
                      "own, and is stored",
                      passes::describe(graph_, product_of(*stray)),
                      print(graph_, graph_[*stray].type.rows)),
          has_query ? "apply the matrix to the query and to the key apart, before they are combined"
                    : "");
    } else if (stray) {
      say(softmax, false,
          fmt::format("`{}` is stored on its way to the softmax: {}",
                      passes::describe(graph_, *stray), why_apart(*stray, softmax)),
          "make the score at each position from the query and that position alone");
    }
    if (sum && !home_[*sum]->bound.covers(home_[softmax]->bound)) {
      say(softmax, false,
          "the next step needs the weights but not their sum, which is better made after the loop, "
          "for all steps at once");
    } else if (sum && home_[*sum] != home_[softmax]) {
      say(softmax, false, "the weighted sum is a kernel of its own: " + why_apart(softmax, *sum),
          "take the sum straight from the weights, at their own positions");
    } else if (sum || !stray) {
      say(softmax, true,
          !sum    ? "the score and its softmax are one kernel"
          : stray ? "the softmax and the weighted sum are one kernel"
                  : "the score, its softmax and the weighted sum are one kernel");
    }
  }

  Value product_of(Value value) const { return home_[value]->first(); }

  void attention_gradient(Value gradient) {
    const auto is_wide = [&](const Node& node) {
      return node.type.rows.covers(graph_[gradient].type.rows) &&
             node.type.shape != graph_[gradient].type.shape;
    };
    const auto is_kept = [&](Value value) { return is_wide(graph_[value]); };
    const Kernel& kernel = *home_[gradient];
    if (count_in_kernel(
            gradient, [&](const Node& node) { return node.is<op::Map>() && is_wide(node); }) != 0 &&
        std::ranges::none_of(kernel.reads, is_kept) && std::ranges::none_of(kernel.writes, is_kept))
      say(gradient, true,
          "the backward kernel makes the score's wide values as it goes, and never stores them");
  }

  void product(Value value) {
    if (count_in_kernel(value, [](const Node& node) { return node.is<op::Reduce>(); }) != 0) {
      return say(
          value, true,
          fmt::format("one kernel with the reductions over its {} columns, {} rows at a time",
                      graph_[value].type.shape[0], home_[value]->schedule.grid.block));
    }
    if (count_in_kernel(value, [](const Node& node) { return node.is<op::Map>(); }) != 0)
      say(value, true, "the elementwise work that follows is done in the product's kernel");
    const auto is_largest = [&](Value x) {
      return graph_[x].is<op::Reduce>() &&
             graph_[x].as<op::Reduce>()->kind == op::Reduce::Kind::Max &&
             graph_[x].type.shape.empty();
    };
    if (graph_.stepped || std::ranges::none_of(home_[value]->writes, [&](Value x) {
          return std::ranges::any_of(readers_[x], is_largest);
        }))
      return;
    if (home_[value]->bound.empty())
      return say(
          value, false,
          fmt::format("{} columns are few enough to store, so their softmax is another kernel",
                      graph_[value].type.shape[0]));
    say(value, false,
        "the softmax is another kernel, since one step of a loop has too few rows to share out",
        "keep the next step from reading these scores, as `forcing 1` does");
  }

  void elementwise(Value last) {
    constexpr int kWorthSaying = 6;
    if (home_[last]->region.kind != Region::Kind::Fused) return;
    const auto count = count_in_kernel(last, [](const Node& node) { return node.is<op::Map>(); });
    // Rounding for a later product comes from that product's line.
    while (count > 0 && !graph_[last].is<op::Map>()) --last;
    if (count >= kWorthSaying)
      say(last, true, fmt::format("{} elementwise operations are one kernel", count));
  }

  const Graph& graph_;
  const std::vector<bool>& forward_;
  std::vector<const Kernel*> home_;
  std::vector<std::vector<Value>> readers_;  // Stored values of the forward pass, in the same step.
  passes::Remarks remarks_;
};

}  // namespace

passes::Remarks fusion_remarks(const Plan& plan, const std::vector<bool>& forward) {
  return FusionReader(plan, forward).run();
}

}  // namespace heed::toolkit
