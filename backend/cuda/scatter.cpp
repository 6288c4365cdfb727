// Sums rows into a table without atomics, which would make the order vary from run to run. A block
// reads all the ids once; each of its warps owns one entry, and adds up the rows that name it.
#include "backend/cuda/generators.h"
#include "backend/cuda/instructions.h"

namespace heed::backend::cuda {

using namespace ir;

void generate_scatter(ThreadEmitter& e) {
  constexpr std::int64_t kWarps = 16;
  constexpr std::int64_t kIds = 1024;  // At a time.
  constexpr std::int64_t kRowsInFlight = 8;
  ThreadCode& code = e.threads();
  const Value value = e.kernel().first();
  const Node& node = e.graph()[value];
  const std::int64_t entries = node.type.shape[0];
  const Shape shape(node.type.shape.begin() + 1, node.type.shape.end());
  gpu::Launch& launch = code.launch();
  launch.threads = kWarps * kWarp;
  launch.columns = ir::ceil_div(entries, kWarps);
  launch.shared_bytes = kIds * 4 + kWarps * kIds * 2;

  const Int thread = code.thread();
  const Int lane = thread % kWarp;
  const Int entry = code.block() * kWarps + thread / kWarp;
  const Int ids = code.shared(0);
  // This warp's matches, as places in `ids`. BF16 stands for any 16 bits.
  const Int matches = code.shared(kIds * 4) + thread / kWarp * (kIds * 2);
  const Domain points(e, {}, node.as<op::Scatter>()->over);
  const int width = shape.empty() ? 1 : vector_width(shape.back());
  const Domain features(e, {}, {}, shape, static_cast<int>(shape.size()) - 1, width);

  code.repeat(code.integer(0), points.size(), kIds, [&](Int first) {
    for (std::int64_t start = 0; start < kIds; start += launch.threads) {
      const Item point = points.item(first + thread + start);
      Int id;
      masked(code, point.real, [&] { id = e.checked_id(value, point.access.point, entries); });
      code.store(ids + (thread + start) * 4, code.as_id(code.select(point.real, id, id.like(-1))),
                 kUntagged);
    }
    block_barrier(code);

    const Variable found = code.variable(code.as_id(code.integer(0)));
    code.repeat(code.integer(0), min(points.size() - first, kIds), kWarp, [&](Int start) {
      const Int place = start + lane;
      const Int mine =
          equal(code.from_id(code.load(ids + place * 4, Element::I32, 1, kUntagged)), entry);
      const Int votes = ballot(code, mine);
      code.when(code.integer(0) < votes, [&] {
        const Int before = code.from_id(found.get());
        const Int slot = before + count_bits(code, votes & ((code.integer(1) << lane) - 1));
        code.guarded(mine, [&] {
          code.store(matches + slot * 2, code.operand(code.resize(place, 16)), kUntagged);
        });
        found.set(code.as_id(before + count_bits(code, votes)));
      });
    });
    group_barrier(code, kWarp);

    const Int count = code.from_id(found.get());
    code.when((entry < entries) & (equal(first, 0) | (code.integer(0) < count)), [&] {
      code.loop(lane, features.size(), kWarp, [&](Int number) {
        const Item part = features.item(number, true);
        Access target = part.access;
        target.features.insert(target.features.begin(), {entry});
        if (target.axis >= 0) ++target.axis;
        Lanes earlier;
        code.guarded(code.integer(0) < first, [&] { earlier = e.load(value, target); });
        const Variable sum = code.variable(earlier);
        code.loop(code.integer(0), count, kRowsInFlight, [&](Int start) {
          for (std::int64_t i = 0; i < kRowsInFlight; ++i) {
            const Int place = code.from_id(
                code.load(matches + min(start + i, count - 1) * 2, Element::BF16, 1, kUntagged));
            Access source = part.access;
            source.point = points.item(first + place, true).access.point;
            const Lanes term = e.get_real(node.operands[0], source);
            sum.set(code.select(start + i < count, lanes::add(sum.get(), term), sum.get()));
          }
        });
        e.put(value, target, sum.get());
      });
    });
    block_barrier(code);
  });
}

}  // namespace heed::backend::cuda
