// Loads, stores, atomics, fences and asynchronous copies.
#include <algorithm>

#include "tests/standin/machine/access.h"
#include "tests/standin/machine/fault.h"
#include "tests/standin/ptx/floats.h"
#include "tests/standin/ptx/statement.h"

namespace heed::standin {
namespace {

// The address of each lane. One that is in a 32-bit register wraps.
struct Addresses {
  Addresses(const Warp& warp, Operand base, S64 offset) {
    if (base.wide) {
      for (int lane = 0; lane < kLanes; ++lane) of[lane] = warp.at<U64>(base)[lane] + offset;
    } else {
      for (int lane = 0; lane < kLanes; ++lane) of[lane] = U32(warp.at<U32>(base)[lane] + offset);
    }
  }
  bool uniform() const {
    U64 differences = 0;
    for (const Address address : of) differences |= address ^ of[0];
    return differences == 0;
  }
  // Calls visit(lane, count) for each stretch of lanes whose addresses are `size` apart. It
  // returns how many of them it has dealt with.
  template <class Visit>
  void for_each_run(Mask lanes, std::size_t size, Visit visit) const {
    while (lanes != 0) {
      const int lane = std::countr_zero(lanes);
      const int end = lane + std::countr_one(lanes >> lane);
      int next = lane + 1;
      while (next < end && of[next] == of[next - 1] + size) ++next;
      lanes &= ~U64{0} << (lane + visit(lane, next - lane));
    }
  }

  Address of[kLanes];
};

template <class T>
U64 element(const std::uint8_t* bytes, int index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return static_cast<U64>(value);
}

// The operands are the elements, then the address. `mode` is set for .nc.
template <class T>
void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  const int count = instruction.count;
  const std::size_t size = count * sizeof(T);
  const Addresses addresses(warp, instruction.operands[count], instruction.offsets[0]);
  Access access(warp, instruction, instruction.space, instruction.mode != 0 ? Stamp::kDetached : 0);
  const bool local =
      instruction.space == Space::Local || addresses.of[0] - kLocalWindow < kWindowSize;
  if (instruction.order == Order::Weak && !local && addresses.uniform()) {
    // The shadow keeps only two readers, so two lanes stand for all.
    access.load(std::countr_zero(lanes), addresses.of[0], size);
    const std::uint8_t* bytes =
        access.load(31 - std::countl_zero(lanes), addresses.of[0], size).bytes;
    for (int i = 0; i < count; ++i) {
      const U64 value = element<T>(bytes, i);
      const Operand to = instruction.operands[i];
      U64 values[kLanes];
      std::fill_n(values, kLanes, to.wide ? value : value << 32 | U32(value));
      warp.commit(to, values, lanes);
    }
    return;
  }
  addresses.for_each_run(lanes, size, [&](int first, int wanted) {
    const auto [bytes, taken] = access.load(first, addresses.of[first], size, wanted);
    for (int i = 0; i < count; ++i) {
      const Operand to = instruction.operands[i];
      if (to.wide) {
        U64* values = warp.at<U64>(to) + first;
        for (int j = 0; j < taken; ++j) values[j] = element<T>(bytes, j * count + i);
      } else {
        U32* values = warp.at<U32>(to) + first;
        for (int j = 0; j < taken; ++j) values[j] = element<T>(bytes, j * count + i);
      }
    }
    if (instruction.order != Order::Weak) {
      for (int lane = first; lane < first + taken; ++lane) access.observe(lane, addresses.of[lane]);
    }
    return taken;
  });
}

// The operands are the address, then the elements.
template <class T>
void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Addresses addresses(warp, instruction.operands[0], instruction.offsets[0]);
  Access access(warp, instruction, instruction.space);
  warp.grid->progressed = true;
  const std::size_t size = instruction.count * sizeof(T);
  addresses.for_each_run(lanes, size, [&](int first, int wanted) {
    const auto [bytes, taken] = access.store(first, addresses.of[first], size, wanted);
    for (int i = 0; i < instruction.count; ++i) {
      const Operand from = instruction.operands[i + 1];
      for (int j = 0; j < taken; ++j) {
        const auto value = static_cast<T>(warp.get(from, first + j));
        std::memcpy(bytes + j * size + i * sizeof(T), &value, sizeof(T));
      }
    }
    if (instruction.order != Order::Weak) {
      for (int lane = first; lane < first + taken; ++lane)
        access.publish(lane, addresses.of[lane], false);
    }
    return taken;
  });
}

// In the order of their names in decode_atomic(). The last is `add` with a float type.
enum class Atomic : std::uint8_t { Add, And, Or, Xor, Min, Max, Inc, Dec, Exch, Cas, FloatAdd };

U64 combine(const Instruction& instruction, U64 old, U64 b, U64 c) {
  const int unused = 64 - 8 * instruction.size;
  const bool less = instruction.is_signed ? S64(old << unused) < S64(b << unused) : old < b;
  switch (static_cast<Atomic>(instruction.mode)) {
    case Atomic::Add:
      return old + b;
    case Atomic::And:
      return old & b;
    case Atomic::Or:
      return old | b;
    case Atomic::Xor:
      return old ^ b;
    case Atomic::Min:
      return less ? old : b;
    case Atomic::Max:
      return less ? b : old;
    case Atomic::Inc:
      return old >= b ? 0 : old + 1;
    case Atomic::Dec:
      return old == 0 || old > b ? b : old - 1;
    case Atomic::Exch:
      return b;
    case Atomic::Cas:
      return old == b ? c : old;
    case Atomic::FloatAdd:
      break;
  }
  if (unused == 0) return std::bit_cast<U64>(std::bit_cast<double>(old) + std::bit_cast<double>(b));
  const Mode mode{instruction.space == Space::Shared ? 0 : kFlush};
  const auto as_float = [&](U64 bits) { return flush(mode, std::bit_cast<float>(U32(bits))); };
  return std::bit_cast<U32>(finished(mode, as_float(old) + as_float(b)));
}

// The operands are the result, the address and one or two values. `red` observes nothing.
template <bool Observes>
void atomic(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Addresses addresses(warp, instruction.operands[1], instruction.offsets[0]);
  Access access(warp, instruction, instruction.space);
  for_each_bit(lanes, [&](int lane) {
    const Address address = addresses.of[lane];
    U64 old = 0;
    std::memcpy(&old, access.load(lane, address, instruction.size).bytes, instruction.size);
    const U64 value = combine(instruction, old, warp.get(instruction.operands[2], lane),
                              warp.get(instruction.operands[instruction.operand_count - 1], lane));
    std::memcpy(access.store(lane, address, instruction.size).bytes, &value, instruction.size);
    warp.grid->progressed |= value != old;
    warp.set(instruction.operands[0], lane, old);
    if (Observes) access.observe(lane, address);
    access.publish(lane, address, true);
  });
}

void fence(Warp& warp, const Instruction& instruction, Mask lanes) {
  Ordering& ordering = warp.ordering;
  const int scopes = instruction.narrow ? 1 : 2;
  for (int wide = 0; wide < scopes; ++wide) ordering.acquire(lanes, ordering.observed[wide]);
  const SharedClock clock = ordering.snapshot(lanes, ++warp.grid->machine.now);
  for (int wide = 0; wide < scopes; ++wide) {
    ordering.fenced[wide] = join(ordering.fenced[wide], clock);
  }
}

// The operands are the destination, the source, and the number of bytes to read.
void start_copy(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Addresses to(warp, instruction.operands[0], instruction.offsets[0]);
  const Addresses from(warp, instruction.operands[1], instruction.offsets[1]);
  Access source(warp, instruction, Space::Global);
  Access destination(warp, instruction, Space::Shared, Stamp::kDetached);
  for_each_bit(lanes, [&](int lane) {
    const U32 count = warp.at<U32>(instruction.operands[2])[lane];
    destination.copy(lane, to.of[lane], instruction.size, source, from.of[lane], count);
  });
}

void commit_copies(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  for_each_bit(lanes, [&](int lane) { ++warp.committed_groups[lane]; });
}

// `mode` is the number of groups that may stay in flight.
void wait_for_copies(Warp& warp, const Instruction& instruction, Mask lanes) {
  Access access(warp, instruction, Space::Shared);
  std::erase_if(warp.copies, [&](const PendingCopy& copy) {
    const bool done = (lanes >> copy.lane & 1) != 0 &&
                      copy.group + instruction.mode < warp.committed_groups[copy.lane];
    if (done) access.complete(copy);
    return done;
  });
}

void wait_for_all_copies(Warp& warp, const Instruction& instruction, Mask lanes) {
  commit_copies(warp, instruction, lanes);
  wait_for_copies(warp, instruction, lanes);
}

void take_order(Statement& s, Order otherwise) {
  const int order = s.choose({"weak", "relaxed", "acquire", "release", "acq_rel"});
  s.instruction.order = order < 0 ? otherwise : static_cast<Order>(order);
  const int scope = s.choose({"cta", "gpu", "sys"});
  s.instruction.narrow = scope == 0;
  if (otherwise == Order::Weak && (order > 0) != (scope >= 0)) s.reject();
}

void take_cache_hints(Statement& s) {
  s.choose({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  s.choose({"L1::evict_normal", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  s.choose({"L2::64B", "L2::128B", "L2::256B"});
}

// Takes what loads and stores have in common, and gives the type of an element.
Type take_transfer(Statement& s) {
  Instruction& instruction = s.instruction;
  const Type type = s.take_type();
  instruction.space = s.take_space();
  instruction.count = 1 << (s.choose({"v2", "v4"}) + 1);
  if (type == kPredicate || instruction.count * type.size > 16) s.reject();
  take_order(s, Order::Weak);
  if (s.take("volatile")) instruction.order = Order::Relaxed;
  take_cache_hints(s);
  return type;
}

void decode_load(Statement& s) {
  const Type type = take_transfer(s);
  s.instruction.mode = s.instruction.space == Space::Global && s.take("nc");
  const int width = std::countr_zero(static_cast<U32>(type.size));
  s.instruction.run = type.is_signed()
                          ? std::array{load<std::int8_t>, load<S16>, load<S32>, load<U64>}[width]
                          : std::array{load<std::uint8_t>, load<U16>, load<U32>, load<U64>}[width];
  s.vector(type, s.instruction.count, true, true);
  s.address();
}

void decode_store(Statement& s) {
  const Type type = take_transfer(s);
  if (s.instruction.space == Space::Param || s.instruction.space == Space::Const) s.reject();
  const int width = std::countr_zero(static_cast<U32>(type.size));
  s.instruction.run = std::array{store<std::uint8_t>, store<U16>, store<U32>, store<U64>}[width];
  s.address();
  s.vector(type, s.instruction.count, false, true);
}

void decode_atomic(Statement& s) {
  Instruction& instruction = s.instruction;
  const Type type = s.take_type();
  const int index =
      s.choose({"add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"});
  auto operation = static_cast<Atomic>(index);
  if (type.kind == Type::Kind::Float && operation == Atomic::Add) operation = Atomic::FloatAdd;
  instruction.space = s.take_space();
  if (index < 0 || type.size < 4 || instruction.space > Space::Shared ||
      (!type.is_integer() && operation != Atomic::FloatAdd)) {
    s.reject();
  }
  take_order(s, Order::Relaxed);
  instruction.mode = static_cast<U16>(operation);
  instruction.size = type.size;
  instruction.is_signed = type.is_signed();
  const bool returns = s.name == "atom";
  instruction.run = returns ? atomic<true> : atomic<false>;
  s.output(type, returns ? s.next_argument() : Argument{.name = "_"});
  s.address();
  s.input(type);
  if (operation == Atomic::Cas) s.input(type);
}

U64 take_literal(Statement& s) {
  const Argument& argument = s.next_argument();
  if (!argument.name.empty()) s.reject("the operand must be a literal");
  return argument.value;
}

void decode_copy(Statement& s) {
  Instruction& instruction = s.instruction;
  s.require_target(80);
  if (s.take("commit_group")) {
    instruction.run = commit_copies;
  } else if (s.take("wait_all")) {
    instruction.run = wait_for_all_copies;
  } else if (s.take("wait_group")) {
    instruction.run = wait_for_copies;
    instruction.mode = take_literal(s);
  } else {
    const int cache = s.choose({"ca", "cg"});
    if (cache < 0 || s.choose({"shared", "shared::cta"}) < 0 || !s.take("global")) s.reject();
    take_cache_hints(s);
    s.address(0);
    s.address(1);
    const U64 size = take_literal(s);
    if (size != 16 && (cache == 1 || (size != 4 && size != 8))) s.reject("no copy has that size");
    s.input(kB32, s.peek_argument() != nullptr ? s.next_argument() : Argument{.value = size});
    instruction.size = size;
    instruction.run = start_copy;
  }
}

void nothing(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}

}  // namespace

bool decode_memory(Statement& statement) {
  Statement& s = statement;
  if (s.name == "ld" || s.name == "ldu") {
    decode_load(s);
  } else if (s.name == "st") {
    decode_store(s);
  } else if (s.name == "atom" || s.name == "red") {
    decode_atomic(s);
  } else if (s.name == "cp" && s.take("async")) {
    decode_copy(s);
  } else if (s.name == "fence" || s.name == "membar") {
    const bool old = s.name == "membar";
    if (!old) s.choose({"sc", "acq_rel"});
    const int scope = s.choose({"cta", old ? "gl" : "gpu", "sys"});
    if (scope < 0) s.reject();
    s.instruction.narrow = scope == 0;
    s.instruction.run = fence;
  } else if (s.name == "prefetch") {
    // A hint, whose address need not be valid.
    s.take_space();
    if (s.choose({"L1", "L2", "L2::evict_last", "L2::evict_normal"}) < 0) s.reject();
    s.address();
    s.instruction.run = nothing;
  } else if (s.name == "nanosleep" && s.take("u32")) {
    s.input(kB32);
    s.instruction.run = nothing;
  } else {
    return false;
  }
  return true;
}

}  // namespace heed::standin
