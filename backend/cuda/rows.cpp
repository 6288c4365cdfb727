// The row-program generator: a group of threads takes each point through all of a kernel's loop
// nests. Attention is such a program too, with its scores and weights in shared memory.
#include <algorithm>
#include <bit>
#include <set>

#include "backend/cuda/generators.h"
#include "backend/cuda/instructions.h"

namespace heed::backend::cuda {
namespace {

using namespace ir;
using Kind = gpu::Argument::Kind;

Rows looped_rows(const ThreadEmitter& e, const LoopNest& nest) {
  return e.graph()[nest.items[0].value].type.rows - e.kernel().region.rows - e.kernel().bound;
}

std::int64_t typical_work(const ThreadEmitter& e, const LoopNest& nest) {
  if (is_reduction(e.graph(), nest)) return typical_terms(e, nest.items[0].value);
  return typical_points(looped_rows(e, nest)) * element_count(nest_shape(e.graph(), nest));
}

int group_size(const ThreadEmitter& e) {
  std::int64_t work = 1;
  for (const LoopNest& nest : e.kernel().nests) work = std::max(work, typical_work(e, nest));
  if (work <= 4) return 1;
  // With few points, all run at once and the kernel takes as long as one of them does, so each gets
  // as many threads as it can use.
  const bool few = e.kernel().region.rows.size() < 2 || !e.kernel().bound.empty();
  return static_cast<int>(std::clamp<std::uint64_t>(
      std::bit_ceil<std::uint64_t>(work / (few ? 4 : 8)), kWarp, few ? 512 : 256));
}

bool reads_any(const Graph& graph, const LoopNest& nest, const std::set<Value>& written) {
  std::vector<Value> pending;
  for (const auto& [value, part] : nest.items) {
    const std::vector<Value>& operands = graph[value].operands;
    if (part >= 0) pending.push_back(operands[part]);
    if (part < 0) pending.insert(pending.end(), operands.begin(), operands.end());
  }
  return std::ranges::any_of(loaded_values(graph, pending),
                             [&](Value value) { return written.contains(value); });
}

void emit_elementwise(ThreadEmitter& e, const LoopNest& nest, const Point& point,
                      const Group& group) {
  ThreadCode& code = e.threads();
  const Shape& shape = nest_shape(e.graph(), nest);
  const std::int64_t each = ir::ceil_div(typical_work(e, nest), group.size);
  const int axis = static_cast<int>(shape.size()) - 1;
  for (const Piece& piece : cut_into_vectors(shape, axis, each)) {
    const Domain domain(e, point, looped_rows(e, nest), piece.shape, axis, piece.width);
    const auto run = [&](const Item& item) { e.run(nest, piece.place(item.access)); };
    if (!group.shares_features) {
      const std::int64_t most = piece.offset > 0 ? 1 : piece.width == 1 ? 4 : 2;
      domain.share(group.thread, group.size,
                   static_cast<int>(std::clamp<std::int64_t>(each / piece.width, 1, most)), run);
      continue;
    }
    const std::int64_t vectors = element_count(piece.shape) / piece.width;
    code.launch().columns = std::max(code.launch().columns, ir::ceil_div(vectors, group.size));
    const Int number = code.block() * group.size + group.thread;
    code.when(number < vectors,
              [&] { code.storing_last([&] { run(domain.item(number, true)); }); });
  }
}

void emit_nests(ThreadEmitter& e, const Point& point, const Group& group) {
  std::set<Value> written;  // Since the last barrier.
  for (const LoopNest& nest : e.kernel().nests) {
    if (reads_any(e.graph(), nest, written)) {
      group_barrier(e.threads(), group.size);
      written.clear();
    }
    if (is_reduction(e.graph(), nest)) {
      emit_reduction(e, nest.items[0].value, point, group);
    } else {
      emit_elementwise(e, nest, point, group);
    }
    // A thread has computed only its own share of these values.
    e.code().leave_scope();
    for (const LoopNest::Item& item : nest.items) written.insert(item.value);
  }
}

// Group `g` of this block takes the points first(g), first(g) + stride, ...
void emit_points(ThreadEmitter& e, int size, Int exchange, Int scratch,
                 const std::function<Int(Int)>& first, IntOrConstant stride) {
  ThreadCode& code = e.threads();
  const Kernel& kernel = e.kernel();
  const Int thread = code.thread();
  const Int index = thread / size;
  const Group group{size, thread % size, exchange + index * (size * kExchangeBytes)};
  const bool has_scratch = std::ranges::any_of(
      kernel.writes, [&](Value value) { return e.buffer(value).space == Buffer::Space::Scratch; });
  if (has_scratch) {
    const gpu::Argument bytes{Kind::GroupScratch, &kernel - e.plan().kernels.data()};
    e.set_scratch(scratch + index * code.argument(bytes, false, gpu::kAlignment));
  }
  const Domain points(e, e.origin(), kernel.region.rows, {}, -1, 1,
                      reads_other_rows(e.graph(), kernel));
  code.loop(first(index), points.size(), stride, [&](Int number) {
    const Item item = points.item(number, true);
    code.when(item.real, [&] {
      emit_nests(e, item.access.point, group);
      if (has_scratch) group_barrier(code, size);
    });
  });
}

}  // namespace

std::set<Value> loaded_values(const Graph& graph, std::vector<Value> wanted) {
  std::set<Value> loaded;
  for (std::set<Value> seen; !wanted.empty();) {
    const Node& node = graph[wanted.back()];
    const bool is_loaded = node.stored || node.is<op::Input, op::Parameter>();
    if (is_loaded) loaded.insert(wanted.back());
    const bool is_new = seen.insert(wanted.back()).second;
    wanted.pop_back();
    if (is_new && !is_loaded)
      wanted.insert(wanted.end(), node.operands.begin(), node.operands.end());
  }
  return loaded;
}

Int block_scratch(ThreadCode& code, std::int64_t shared_bytes) {
  return code.global_or_shared(
      code.argument({Kind::Scratch}, true, gpu::kAlignment),
      code.block() * code.argument({Kind::BlockScratch}, false, gpu::kAlignment),
      code.shared(shared_bytes));
}

void generate_rows(ThreadEmitter& e) {
  ThreadCode& code = e.threads();
  gpu::Launch& launch = code.launch();
  launch.rows = e.kernel().region.rows;
  const bool reduces = std::ranges::any_of(
      e.kernel().nests, [&](const LoopNest& nest) { return is_reduction(e.graph(), nest); });
  const int size = !launch.rows.empty() ? group_size(e) : reduces ? 512 : 256;
  // Groups of several warps would need named barriers, of which a multiprocessor has few.
  launch.threads = size > kWarp ? size : 128;
  launch.shared_bytes = reduces && size > kWarp ? launch.threads * kExchangeBytes : 0;
  if (launch.rows.empty()) return emit_nests(e, {}, {size, code.thread(), code.shared(0), true});
  launch.points = launch.parts[0].groups = launch.threads / size;
  emit_points(
      e, size, code.shared(0), block_scratch(code, launch.shared_bytes),
      [&](Int group) { return code.block() * launch.points + group; },
      code.blocks() * launch.points);
}

// Points are assigned to the team's blocks round-robin.
int emit_rows(ThreadEmitter& e, Int exchange, Int scratch) {
  const int size = group_size(e);
  const int groups = e.threads().launch().threads / size;
  const ScanPlace& scan = *e.scan();
  emit_points(
      e, size, exchange, scratch, [&](Int group) { return group * scan.team + scan.rank; },
      groups * scan.team);
  return groups;
}

}  // namespace heed::backend::cuda
