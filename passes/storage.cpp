#include "passes/storage.h"

#include <algorithm>
#include <array>
#include <set>

#include "passes/cost_model.h"

namespace heed::passes {
namespace {

using namespace ir;

bool computes(const Node& node) { return node.is<op::Map, op::Convert>(); }

// Whether the node is one cheap instruction away from a stored value, as 1 - z is.
bool is_light(const Graph& graph, const Node& node) {
  using enum Function;
  return std::ranges::any_of(std::array{Neg, Add, Sub, Mul},
                             [&](Function f) { return node.applies(f); }) &&
         std::ranges::count_if(node.operands, [&](Value x) { return graph[x].stored; }) == 1 &&
         std::ranges::all_of(node.operands, [&](Value x) {
           return graph[x].stored || graph[x].is<op::Constant>();
         });
}

// Whether `user` needs its operand in memory: to address it, to read it twice, or to cut a cycle.
bool needs_stored(const Graph& graph, const Node& user, std::size_t operand, bool packs) {
  if (user.is<op::Carry>()) return operand == 1;
  if (user.is<op::Pack>()) return !user.type.rows.empty() || !packs;
  if (user.is<op::SoftmaxGrad>() || graph.is_product(user)) return true;
  return user.is<op::Reshape, op::Gather, op::Softmax, op::Argmax, op::Distinct, op::Share>() &&
         operand == 0;
}

// Whether `user` would compute each element of `x` more than once. A scalar does not count, as it
// is computed outside the loop over features.
bool repeats(const Graph& graph, const Node& user, const Type& x) {
  if (user.is<op::Rename, op::Collect>()) return false;
  Rows rows = user.type.rows;
  for (const Value operand : user.operands) rows |= graph[operand].type.rows;
  if (!x.rows.covers(rows)) return true;
  if (x.shape.empty()) return false;
  if (const auto* dot = user.as<op::Dot>()) {
    const Labels all = dot->left + dot->right;
    return std::set<char>(all.begin(), all.end()).size() > x.shape.size();
  }
  return user.is<op::Broadcast>() && element_count(user.type.shape) > element_count(x.shape);
}

class ReadFinder {
 public:
  explicit ReadFinder(const Graph& graph) : graph_(graph) {}

  void through(const Node& node, std::size_t operand, Read read) {
    const Node& x = graph_[node.operands[operand]];
    read.source = node.operands[operand];
    read.in_place &= x.type.rows == node.type.rows &&
                     (node.is<op::Concat>() || (computes(node) && x.type.shape == node.type.shape));
    std::visit(
        Overloaded{
            [&](const op::Carry& op) { read.shifted |= operand == 1 ? Rows{op.index} : Rows{}; },
            [&](const op::Last& op) { read.moved |= {op.index}; },
            [&](const op::Past& op) { read.moved |= graph_.with_parents({op.prefix}); },
            [&](const op::PastGrad& op) { read.moved |= graph_.with_parents({op.prefix}); },
            [&]<std::derived_from<op::Grouped> T>(const T& op) {
              read.moved |= {op.position, op.token};
            },
            [&](const op::Rename& op) {
              for (const auto& [from, to] : op.pairs) read.moved |= {from, to};
            },
            []<class T>(const T&) {}},
        node.op);
    if (x.is<op::Constant>() || !seen_.insert(read).second) return;
    if (x.stored || x.is_given()) return reads_.push_back(read);
    for (std::size_t i = 0; i < x.operands.size(); ++i) through(x, i, read);
  }

  std::vector<Read> take() { return std::move(reads_); }

 private:
  const Graph& graph_;
  std::set<Read> seen_;
  std::vector<Read> reads_;
};

}  // namespace

Graph choose_stored(Graph graph, bool packs) {
  const auto users = graph.users();
  std::vector<int> scan_of(graph.size(), -1);
  for (int scan = 0; scan < graph.regions.size(); ++scan) {
    std::fill(scan_of.begin() + graph.regions[scan].begin,
              scan_of.begin() + graph.regions[scan].end, scan);
  }
  std::vector<bool> forced(graph.size());
  for (const Output& output : graph.outputs) forced[output.value] = true;
  for (const Node& node : graph.nodes) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (needs_stored(graph, node, i, packs)) forced[node.operands[i]] = true;
    }
  }

  // A value is wide if it is larger than all that it is made from, as tanh(query + key) and a
  // dropout mask are. Computing such a value again is cheaper than storing it.
  std::vector<bool> wide(graph.size());
  std::vector<int> inlined(graph.size());
  for (Value value = 0; value < graph.size(); ++value) {
    Node& node = graph.nodes[value];
    if (node.is_given() || (node.is<op::Pack>() && !packs)) continue;
    wide[value] =
        !node.is<op::Gather, op::Carry>() && std::ranges::none_of(node.operands, [&](Value x) {
          const Type& type = graph[x].type;
          return !wide[x] && !graph[x].is<op::Constant>() &&
                 type.rows.size() >= node.type.rows.size() &&
                 element_count(type.shape) >= element_count(node.type.shape);
        });
    inlined[value] = 1;
    for (const Value operand : node.operands) inlined[value] += inlined[operand];

    const auto is_costly = [&](Value id) {
      const Node& user = graph[id];
      const bool shared = id != users[value][0] || scan_of[id] != scan_of[value] ||
                          (user.is_pointwise() && !computes(user));
      // A sum over rows runs later. Storing the scalar that it sums frees the larger values that
      // the scalar is computed from.
      const bool summed = node.type.shape.empty() && user.is<op::Reduce>();
      return repeats(graph, user, node.type) || ((shared || summed) && !wide[value]);
    };
    // If only a slice of a step's value is wanted later, only the slice need be kept for every
    // step.
    const bool outlives_whole = node.is<op::Slice>() && scan_of[value] >= 0 &&
                                scan_of[node.operands[0]] == scan_of[value] &&
                                std::ranges::any_of(users[value], [&](Value user) {
                                  return !graph.regions[scan_of[value]].contains(user);
                                });
    node.stored =
        outlives_whole || forced[value] || !node.is_pointwise() ||
        inlined[value] > cost::kMostInlinedNodes ||
        (computes(node) && !is_light(graph, node) && std::ranges::any_of(users[value], is_costly));
    if (node.stored) {
      wide[value] = false;
      inlined[value] = 0;
    }
  }
  return graph;
}

bool is_pairwise(const Graph& graph, const Node& node) {
  const std::vector<IndexId> lengths = (node.type.rows - Rows{kBatch}).list();
  return lengths.size() == 2 && !graph.indices[lengths[1]].parent;
}

std::vector<bool> choose_local(Graph& graph) {
  const auto is_row_program = [&](Value value) {
    const Node& node = graph[value];
    return !node.type.rows.empty() && !node.is<op::Pack, op::Softmax, op::SoftmaxGrad>() &&
           !graph.is_product(node) && std::ranges::none_of(graph.regions, [&](const Region& scan) {
             return scan.contains(value);
           });
  };
  const std::vector<bool> is_output = graph.output_values();
  std::vector<bool> local(graph.size());
  for (Value value = 0; value < graph.size(); ++value) {
    local[value] = graph[value].stored && is_pairwise(graph, graph[value]) &&
                   is_row_program(value) && !is_output[value];
  }
  // Walks backwards, so that readers are settled before what they read. Only a carry reads a later
  // value, and that read leaves its row, which rules the value out anyway.
  for (Value value = graph.size(); value-- > 0;) {
    if (!graph[value].stored) continue;
    const bool can_host = is_row_program(value) &&
                          (local[value] || (graph[value].type.rows - Rows{kBatch}).size() < 2);
    for (const Read& read : reads_of(graph, value)) {
      if (!can_host || !read.stays_in_row() ||
          !graph[read.source].type.rows.covers(graph[value].type.rows))
        local[read.source] = false;
    }
  }
  for (Value value = 0; value < graph.size(); ++value) graph.nodes[value].stored &= !local[value];
  return local;
}

std::vector<Read> reads_of(const Graph& graph, Value value) {
  ReadFinder finder(graph);
  for (std::size_t i = 0; i < graph[value].operands.size(); ++i)
    finder.through(graph[value], i, {.in_place = true});
  return finder.take();
}

std::vector<Read> reads_of(const Graph& graph, Value value, int part) {
  ReadFinder finder(graph);
  finder.through(graph[value], part, {.in_place = true});
  return finder.take();
}

}  // namespace heed::passes
