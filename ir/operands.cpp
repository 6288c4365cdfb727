#include "ir/operands.h"

#include <algorithm>
#include <unordered_map>

#include "ir/syntax.h"

namespace heed::ir {
namespace {

// Appends what it is given to a string, so that no two different sequences give the same bytes.
class Encoder {
 public:
  template <class... Numbers>
  void add(Numbers... numbers) {
    (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  }
  void add(const Type& type) {
    add(type.element, type.rows, type.shape.size());
    for (const std::int64_t size : type.shape) add(size);
  }
  void add(const Node& node) {
    Op op = node.op;
    if (auto* random = std::get_if<op::Random>(&op)) random->site = 0;
    add(op.index());
    if (const auto* map = node.as<op::Map>()) add(map->function);
    if (const auto* reduce = node.as<op::Reduce>()) add(reduce->kind);
    syntax::spell(op, *this);
    add(node.type);
  }

  // The forms of syntax::spell and syntax::spell_schedule.
  void text(const std::string& text) {
    add(text.size());
    bytes += text;
  }
  void number(double value) { add(value); }
  void integer(std::string_view, std::int64_t value) { add(value); }
  void size(std::string_view, std::int64_t value, std::int64_t) { add(value); }
  void flag(std::string_view, bool set) { add(set); }
  void index(std::string_view, IndexId index) { add(index); }
  void over(Rows rows) { add(rows); }
  void subscripts(const std::vector<Labels*>& labels) {
    for (const Labels* each : labels) text(*each);
  }
  void renames(const std::vector<std::pair<IndexId, IndexId>>& pairs) {
    add(pairs.size());
    for (const auto& [from, to] : pairs) add(from, to);
  }

  std::string bytes;
};

// The kernel's own values, and then those from outside it, in the order in which it uses them.
std::vector<Value> operands_of(const Graph& graph, const Region& region) {
  std::vector<Value> operands;
  for (Value value = region.begin; value < region.end; ++value) operands.push_back(value);
  const auto own = std::ssize(operands);
  for (Value value = region.begin; value < region.end; ++value) {
    for (const Value x : graph[value].operands) {
      if (!region.contains(x) &&
          std::find(operands.begin() + own, operands.end(), x) == operands.end())
        operands.push_back(x);
    }
  }
  return operands;
}

}  // namespace

std::string fingerprint(const Node& node) {
  Encoder out;
  out.add(node);
  return std::move(out.bytes);
}

std::string fingerprint(const Plan& plan, const Kernel& kernel) {
  const Region& region = kernel.region;
  const auto slot = [&](Value x) -> std::int64_t {
    return region.contains(x) ? x - region.begin
                              : std::ranges::find(kernel.operands, x) - kernel.operands.begin();
  };
  Encoder out;
  Schedule schedule = kernel.schedule;
  out.add(schedule.kind, region.kind, region.rows, kernel.bound, region.end - region.begin);
  syntax::spell_schedule(schedule, out);
  for (const Value value : kernel.operands) {
    const Node& node = plan.graph[value];
    // Of most values from outside, the kernel knows only the type and the buffer.
    const bool known = region.contains(value) || node.is<op::Constant, op::Pack>();
    const auto buffer = plan.buffers.find(value);
    out.add(known, node.is<op::Input>(), node.stored || node.is_given(),
            buffer != plan.buffers.end());
    known ? out.add(node) : out.add(node.type);
    if (buffer != plan.buffers.end()) {
      const Buffer& held = buffer->second;
      out.add(held.space, held.rows, held.ring, held.row_bytes, held.points);
    }
    if (!region.contains(value)) continue;
    out.add(node.operands.size());
    for (const Value x : node.operands) out.add(slot(x));
  }
  for (const LoopNest& nest : kernel.nests) {
    out.add(nest.items.size());
    for (const auto& [value, part] : nest.items) out.add(slot(value), part);
  }
  return std::move(out.bytes);
}

void share_code(Plan& plan) {
  std::unordered_map<std::string, int> first_with;
  for (int number = 0; Kernel & kernel : plan.kernels) {
    kernel.operands = operands_of(plan.graph, kernel.region);
    kernel.code = first_with.try_emplace(fingerprint(plan, kernel), number++).first->second;
  }
}

std::vector<Operand> operand_table(const Plan& plan, const Kernel& kernel) {
  std::vector<Operand> table;
  table.reserve(kernel.operands.size());
  for (const Value value : kernel.operands) {
    const auto* random = plan.graph[value].as<op::Random>();
    table.push_back({value, random != nullptr ? random->site : 0});
  }
  return table;
}

}  // namespace heed::ir
