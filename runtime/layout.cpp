// Sizes buffers, and puts each above those that are live with it.
#include "runtime/layout.h"

#include <algorithm>

namespace heed::runtime {

using namespace ir;

std::int64_t buffer_bytes(const Plan& plan, Value value, Extents extents) {
  const Buffer& buffer = plan.buffers.at(value);
  std::int64_t rows = 1;
  for (IndexId index = 0; index < plan.graph.indices.size(); ++index) {
    if (buffer.rows.has(index)) rows *= buffer.ring.has(index) ? 2 : extents[index];
  }
  if (buffer.whole_rows) return kWholeRows * rows * buffer.row_bytes;
  // Rows are packed in pairs.
  if (plan.graph[value].is<op::Pack>() && !buffer.rows.empty()) rows = round_up(rows, 2);
  return rows * buffer.row_bytes;
}

std::int64_t assign_offsets(const Plan& plan, Buffer::Space space, Extents extents,
                            std::int64_t start, std::span<std::uintptr_t> offsets,
                            std::span<std::int64_t> ends) {
  constexpr std::int64_t kLine = 64;
  std::int64_t top = start;
  for (const Value value : plan.placement) {
    const Buffer& buffer = plan.buffers.at(value);
    if (buffer.space != space) continue;
    std::int64_t offset = start;
    for (const Value below : buffer.after) offset = std::max(offset, ends[below]);
    offsets[value] = offset;
    ends[value] = round_up(offset + buffer_bytes(plan, value, extents), kLine);
    top = std::max(top, ends[value]);
  }
  return top;
}

}  // namespace heed::runtime
