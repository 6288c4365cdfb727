// Groups stored values into kernels, greedily: a kernel starts with a value that is ready, and
// takes in every related one that it can compute without a barrier.
//
// A softmax widens its kernel to whole rows of scores, so whatever makes the scores, the softmax
// and the weighted sum become one kernel. That kernel is called `attention`.
#include <algorithm>
#include <map>
#include <set>

#include "passes/cost_model.h"
#include "passes/passes.h"
#include "passes/ready_list.h"
#include "passes/storage.h"

namespace heed::passes {
namespace {

using namespace ir;

std::optional<IndexId> softmax_index(const Node& node) {
  if (const auto* softmax = node.as<op::Softmax>()) return softmax->index;
  if (const auto* gradient = node.as<op::SoftmaxGrad>()) return gradient->index;
  return {};
}

class Fuser {
 public:
  Fuser(const Graph& graph, const CompileOptions& options)
      : options_(options),
        graph_(choose_stored(graph, !options.target.gpu)),
        local_(options.long_sequences ? choose_local(graph_) : std::vector<bool>(graph_.size())),
        backward_(graph_.dependents(&Node::is_cotangent)),
        result_(graph_.without_nodes()),
        reads_(graph_.size()),
        readers_(graph_.size()),
        renamed_(graph_.size(), kUnplaced) {}

  Graph run() {
    for (Value value = 0; value < graph_.size(); ++value) {
      if (graph_[value].is_given()) renamed_[value] = append(graph_[value]);
      if (graph_[value].stored) reads_[value] = reads_of(graph_, value);
      for (const Read& read : reads_[value]) readers_[read.source].push_back(value);
    }
    is_score_.resize(graph_.size());
    for (Value value = graph_.size(); value-- > 0;) {
      if (!is_score_[value] && !softmax_index(graph_[value])) continue;
      for (const Read& read : reads_[value]) {
        const Node& source = graph_[read.source];
        if (read.stays_in_row() && source.type.rows == graph_[value].type.rows &&
            !softmax_index(source) && !graph_.is_product(graph_[value])) {
          is_score_[read.source] = true;
        }
      }
    }
    order({.begin = 0, .end = graph_.size()}, 0);
    for (const auto& [carry, next] : carries_) result_.nodes[carry].operands[1] = renamed_[next];
    for (Output& output : result_.outputs) output.value = renamed_[output.value];
    return std::move(result_);
  }

 private:
  static constexpr Value kUnplaced = -1;

  using Item = ReadyList::Item;

  struct Kernel {
    std::vector<Value> members;
    Rows parallel;
    std::optional<IndexId> softmax;  // Some members also have this row, and loop over it.
    std::map<Value, Value> copies;
  };

  Rows bound() const {
    Rows rows;
    for (const Region& scan : scans_) rows |= scan.rows;
    return rows;
  }

  // What an open scan carries from its last step is there before the step begins.
  bool is_carried(const Read& read) const {
    return std::ranges::any_of(scans_, [&](const Region& scan) {
      return read.shifted.covers(scan.rows) && scan.contains(read.source);
    });
  }

  std::vector<Item> items_of(const Region& level, std::size_t next_scan) const {
    std::vector<Item> items;
    for (Value value = level.begin; value < level.end;) {
      while (next_scan < graph_.regions.size() && graph_.regions[next_scan].begin < value)
        ++next_scan;
      Item item{value};
      Value end = value + 1;
      if (next_scan < graph_.regions.size() && graph_.regions[next_scan].begin == value) {
        item.scan = next_scan;
        end = graph_.regions[next_scan].end;
      }
      for (; value < end; ++value) {
        for (const Read& read : reads_[value]) {
          const bool inside = item.value <= read.source && read.source < end;
          if (!inside && !is_carried(read)) item.waits_for.push_back(read.source);
        }
      }
      if (item.scan || graph_[item.value].stored) items.push_back(std::move(item));
    }
    return items;
  }

  // Running products early leaves longer stretches between them to fuse. Values without rows, such
  // as a sum of biases, go earlier still, since a product's epilogue may want them, and other
  // machines may be waiting for a gradient. The terms of a score wait for each other, so as to
  // share their softmax's kernel, and a slice is not worth a kernel of its own.
  int urgency(const Item& item) const {
    const Node& node = graph_[item.value];
    if (item.scan) return 0;
    if (is_score_[item.value] || node.is<op::Slice>()) return -1;
    if (node.type.rows.empty() && (node.is_pointwise() || node.is<op::Pack, op::Concat>()))
      return 2;
    return graph_.is_product(node) ? 1 : 0;
  }

  // What waits for a cotangent follows all else, and shares no kernel with it.
  void order(const Region& level, std::size_t next_scan) {
    const std::vector<Item> items = items_of(level, next_scan);
    for (const bool backward : {false, true}) {
      ReadyList list;
      for (Item item : items) {
        if (backward_[item.value] != backward) continue;
        item.urgency = urgency(item);
        item.follows_sibling = item.urgency == 2 && graph_[item.value].is<op::Pack>();
        list.add(std::move(item), [&](Value x) { return renamed_[x] != kUnplaced; });
      }
      while (!list.empty()) place_next(list);
    }
  }

  void place_next(ReadyList& list) {
    const Item first = list.take(list.best(last_waited_for_));
    const std::size_t slot = result_.regions.size();
    result_.regions.push_back({.begin = result_.size()});
    Region region;
    if (first.scan) {
      region = scans_.emplace_back(graph_.regions[*first.scan]);
      order(region, *first.scan + 1);
      scans_.pop_back();
      for (Value value = region.begin; value < region.end; ++value) list.mark_placed(value);
    } else {
      last_waited_for_ = first.waits_for;
      region = grow_kernel(list, first.value);
    }
    result_.regions[slot] = {region.kind, result_.regions[slot].begin, result_.size(), region.rows};
    if (result_.regions[slot].begin == result_.size()) result_.regions.pop_back();
  }

  Region grow_kernel(ReadyList& list, Value next) {
    Kernel kernel{.parallel = graph_[next].type.rows - bound()};
    // Only a value that reads a member, or reads what a member reads, can join.
    std::set<Value> related;
    const auto relate = [&](Value x) { related.insert(readers_[x].begin(), readers_[x].end()); };
    for (;;) {
      if (const auto index = softmax_index(graph_[next])) {
        kernel.softmax = index;
        kernel.parallel = kernel.parallel - Rows{*index};
      }
      kernel.members.push_back(next);
      renamed_[next] = copy(kernel, next);
      list.mark_placed(next);
      relate(next);
      for (const Read& read : reads_[next]) relate(read.source);
      const auto joining = std::ranges::find_if(
          related, [&](Value x) { return list.is_ready_value(x) && can_join(kernel, x); });
      if (joining == related.end()) return {.kind = kind_of(kernel), .rows = kernel.parallel};
      next = list.take(*joining).value;
    }
  }

  bool can_join(const Kernel& kernel, Value value) const {
    const Node& node = graph_[value];
    const Node& first = graph_[kernel.members[0]];
    if (node.is<op::Pack, op::Distinct>() || graph_.is_product(node) ||
        first.is<op::Pack, op::Distinct>())
      return false;
    if (graph_.is_product(first) && cost::uses_library(options_, graph_, first, !scans_.empty()))
      return false;
    bool follows = false;
    bool in_place = true;
    for (const Read& read : reads_[value]) {
      if (std::ranges::count(kernel.members, read.source) == 0 || is_carried(read)) continue;
      if (!read.stays_in_row()) return false;
      follows = true;
      in_place &= read.in_place;
    }
    // These kernels share out features among threads, so each element must stand alone.
    const bool elementwise = in_place && node.is_pointwise() &&
                             node.type.shape == first.type.shape &&
                             node.type.rows == first.type.rows;
    if (graph_.is_product(first) &&
        (!cost::consumes_whole_rows(options_.target, first, !scans_.empty()) ||
         softmax_index(node)))
      return follows && elementwise;
    if (!follows && !shares_input(kernel, value)) return false;
    if (kernel.parallel.empty()) return elementwise && first.is_pointwise();

    const auto index = softmax_index(node);
    if (index && kernel.softmax && index != kernel.softmax) return false;
    const auto along = index ? index : kernel.softmax;
    const Rows looped = along ? Rows{*along} : Rows{};
    return node.type.rows - bound() - looped == kernel.parallel - looped;
  }

  bool shares_input(const Kernel& kernel, Value value) const {
    return std::ranges::any_of(reads_[value], [&](const Read& read) {
      const Type& source = graph_[read.source].type;
      return (kernel.parallel.empty() ? read.in_place : !source.rows.empty()) &&
             std::ranges::any_of(kernel.members, [&](Value member) {
               return std::ranges::count(reads_[member], read.source, &Read::source) != 0;
             });
    });
  }

  Region::Kind kind_of(const Kernel& kernel) const {
    if (graph_.is_product(graph_[kernel.members[0]])) return Region::Kind::Product;
    const auto is_score_gradient = [&](const Read& read) {
      return graph_[read.source].is<op::SoftmaxGrad>();
    };
    for (const Value member : kernel.members) {
      if (graph_[member].is<op::Softmax>()) return Region::Kind::Attention;
      if (graph_[member].is<op::SoftmaxGrad>() ||
          std::ranges::any_of(reads_[member], is_score_gradient)) {
        return Region::Kind::AttentionGrad;
      }
    }
    return Region::Kind::Fused;
  }

  Value append(const Node& node) {
    result_.nodes.push_back(node);
    return result_.size() - 1;
  }

  // Copies a node into the kernel, after the unstored nodes that it is computed from.
  Value copy(Kernel& kernel, Value value) {
    Node node = graph_[value];
    node.stored |= local_[value];
    const bool is_carry = node.is<op::Carry>();
    for (std::size_t i = 0; i < (is_carry ? 1 : node.operands.size()); ++i) {
      const Value operand = node.operands[i];
      if (renamed_[operand] == kUnplaced && !kernel.copies.contains(operand)) {
        const Value copied = copy(kernel, operand);
        kernel.copies[operand] = copied;
      }
      node.operands[i] =
          renamed_[operand] == kUnplaced ? kernel.copies[operand] : renamed_[operand];
    }
    if (is_carry) carries_.emplace_back(result_.size(), node.operands[1]);
    return append(node);
  }

  const CompileOptions& options_;
  Graph graph_;
  std::vector<bool> local_;
  std::vector<bool> backward_;
  Graph result_;
  std::vector<std::vector<Read>> reads_;
  std::vector<std::vector<Value>> readers_;
  std::vector<bool> is_score_;
  std::vector<Value> last_waited_for_;  // A weight is packed both ways while it is in cache.
  std::vector<Value> renamed_;
  std::vector<std::pair<Value, Value>> carries_;  // A new carry, and its old `next`.
  std::vector<Region> scans_;                     // Those around the level being scheduled.
};

}  // namespace

Graph fuse(const Graph& graph, const CompileOptions& options) {
  return Fuser(graph, options).run();
}

}  // namespace heed::passes
