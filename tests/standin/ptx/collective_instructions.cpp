// Instructions that threads execute together: shuffles, votes, barriers and the tensor core's.
#include <algorithm>
#include <cmath>

#include "tests/standin/machine/access.h"
#include "tests/standin/machine/fault.h"
#include "tests/standin/ptx/floats.h"
#include "tests/standin/ptx/statement.h"

namespace heed::standin {
namespace {

// What a shuffle gets from a lane that takes no part: a NaN, and far too large for an index.
constexpr U32 kUndefined = 0x7fdead00;

// In the order of their names in decode_collective().
enum class Shuffle : std::uint8_t { Up, Down, Butterfly, Index };

// d|p, a, b, c. It moves registers only, and does not order memory.
template <Shuffle Kind>
void shuffle(Warp& warp, const Instruction& instruction, Mask lanes) {
  const U32* values = warp.at<U32>(instruction.operands[2]);
  const S32* b = warp.at<S32>(instruction.operands[3]);
  const S32* c = warp.at<S32>(instruction.operands[4]);
  const U32* members = warp.at<U32>(instruction.members);
  U32 results[kLanes];
  U32 in_range[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int delta = b[lane] & 31;
    const int segment = c[lane] >> 8 & 31;
    const int bound = (lane & segment) | (c[lane] & 31 & ~segment);
    int source = Kind == Shuffle::Up          ? lane - delta
                 : Kind == Shuffle::Down      ? lane + delta
                 : Kind == Shuffle::Butterfly ? lane ^ delta
                                              : (lane & segment) | (delta & ~segment);
    const bool valid = Kind == Shuffle::Up ? source >= bound : source <= bound;
    source = valid ? source : lane;
    in_range[lane] = truth(valid);
    const U32 value = values[source];
    results[lane] = ((lanes & members[lane]) >> source & 1) != 0 ? value : kUndefined;
  }
  warp.commit(instruction.operands[0], results, lanes);
  warp.commit(instruction.operands[1], in_range, lanes);
}

// `count` is set if the predicate is negated.
void vote(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask holds = warp.where(instruction.operands[1]) ^ truth(instruction.count != 0);
  for_each_bit(lanes, [&](int lane) {
    const Mask voters = lanes & warp.at<U32>(instruction.members)[lane];
    const Mask ayes = holds & voters;
    const U32 results[] = {ayes, truth(ayes == voters), truth(ayes != 0),
                           truth(ayes == 0 || ayes == voters)};
    warp.set(instruction.operands[0], lane, results[instruction.mode]);
  });
}

void reduce(Warp& warp, const Instruction& instruction, Mask lanes) {
  const U32* values = warp.at<U32>(instruction.operands[1]);
  const U32 bias = instruction.is_signed ? 1U << 31 : 0;
  for (Mask left = lanes; left != 0;) {
    const Mask group = lanes & warp.at<U32>(instruction.members)[std::countr_zero(left)];
    U32 a = values[std::countr_zero(group)];
    for_each_bit(group & (group - 1), [&](int lane) {
      const U32 b = values[lane];
      const bool less = (a ^ bias) < (b ^ bias);
      a = std::array{a + b, less ? a : b, less ? b : a, a & b, a | b, a ^ b}[instruction.mode];
    });
    for_each_bit(group, [&](int lane) { warp.set(instruction.operands[0], lane, a); });
    left &= ~group;
  }
}

void sync_warp(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Time now = ++warp.grid->machine.now;
  for (Mask left = lanes; left != 0;) {
    const Mask group = lanes & warp.at<U32>(instruction.members)[std::countr_zero(left)];
    if (group == warp.live) {
      warp.ordering.sync_warp(now);
    } else {
      warp.ordering.sync_lanes(group, now);
    }
    left &= ~group;
  }
}

void require_whole_warp(Mask lanes) {
  if (lanes != kAllLanes) {
    fault(ERROR_ILLEGAL_INSTRUCTION, "it needs the whole warp, but has lanes 0x%08x", lanes);
  }
}

// Lane 8m + r gives the address of row r of matrix m. Lane 4r + c gets elements 2c and 2c + 1 of
// row r, or with .trans, which `mode` says, of column r.
void load_matrices(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(lanes);
  const Operand base = instruction.operands[instruction.count];
  Access access(warp, instruction, instruction.space);
  U16 rows[kLanes][8];
  for (int lane = 0; lane < 8 * instruction.count; ++lane) {
    const Address address = warp.get(base, lane) + instruction.offsets[0];
    std::memcpy(rows[lane], access.load(lane, base.wide ? address : U32(address), 16).bytes, 16);
  }
  for (std::size_t m = 0; m < instruction.count; ++m) {
    U32* results = warp.at<U32>(instruction.operands[m]);
    if (instruction.mode == 0) {
      std::memcpy(results, rows[8 * m], sizeof(Row));
      continue;
    }
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const std::size_t row = 8 * m + lane % 4 * 2;
      results[lane] = U32{rows[row + 1][lane / 4]} << 16 | rows[row][lane / 4];
    }
  }
}

// m16n8k16, with four operands of D, four of A, two of B and four of C. Each register of A, B and
// each pair of C is an 8 by 8 tile, of which lane 4g + t has elements 2t and 2t + 1 of row g.
// A's tiles go down, then across; B's tiles are of its transpose.
void multiply_matrices(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(lanes);
  const Operand* operands = instruction.operands;
  float a[4][64];
  float b[16][8];
  float sums[16][8];
  for (int i = 0; i < 4; ++i) {
    const U32* pairs = warp.at<U32>(operands[4 + i]);
    const float* c = warp.at<float>(operands[10 + i]);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      a[i][2 * lane] = from_bf16(pairs[lane]);
      a[i][2 * lane + 1] = from_bf16(pairs[lane] >> 16);
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      sums[i / 2 * 8 + lane / 4][lane % 4 * 2 + i % 2] = c[lane];
    }
  }
  for (int i = 0; i < 2; ++i) {
    const U32* pairs = warp.at<U32>(operands[8 + i]);
    for (int lane = 0; lane < kLanes; ++lane) {
      b[8 * i + lane % 4 * 2][lane / 4] = from_bf16(pairs[lane]);
      b[8 * i + lane % 4 * 2 + 1][lane / 4] = from_bf16(pairs[lane] >> 16);
    }
  }
  for (int k = 0; k < 16; ++k) {
    for (int row = 0; row < 16; ++row) {
      const float x = a[k / 8 * 2 + row / 8][row % 8 * 8 + k % 8];
      for (int column = 0; column < 8; ++column) sums[row][column] += x * b[k][column];
    }
  }
  for (int i = 0; i < 4; ++i) {
    float* d = warp.at<float>(operands[i]);
    for (int lane = 0; lane < kLanes; ++lane) {
      d[lane] = finished({}, sums[i / 2 * 8 + lane / 4][lane % 4 * 2 + i % 2]);
    }
  }
}

void wait_for_earlier_grids(Warp& warp, const Instruction& /*instruction*/, Mask /*lanes*/) {
  warp.horizon = warp.grid->start;
  warp.grid->waited = true;
}

void launch_dependents(Warp& warp, const Instruction& /*instruction*/, Mask /*lanes*/) {
  warp.grid->triggered_early |= warp.horizon != warp.grid->start;
}

void active_mask(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_bit(lanes, [&](int lane) { warp.set(instruction.operands[0], lane, lanes); });
}

void trap(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  warp.lane = std::countr_zero(lanes);
  fault(ERROR_LAUNCH_FAILED, "the kernel trapped");
}

void take_all(Statement& s, std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) {
    if (!s.take(modifier)) s.reject();
  }
}

int take_one(Statement& s, std::initializer_list<std::string_view> modifiers) {
  const int index = s.choose(modifiers);
  if (index < 0) s.reject();
  return index;
}

void decode_barrier(Statement& s) {
  if (s.take("warp")) {
    take_all(s, {"sync"});
    s.instruction.run = sync_warp;
    s.members_from_argument();
    return;
  }
  s.take("cta");
  s.take("aligned");
  s.instruction.mode = take_one(s, {"sync", "arrive"});
  s.instruction.run = arrive_at_barrier;
  s.instruction.flow = Flow::Barrier;
  s.input(kB32);
  if (s.peek_argument() != nullptr || s.instruction.mode != 0) s.input(kB32);
}

void decode_vote(Statement& s) {
  take_all(s, {"sync"});
  s.instruction.mode = take_one(s, {"ballot", "all", "any", "uni"});
  s.instruction.run = vote;
  s.output(s.take_type());
  const Argument& predicate = s.next_argument();
  s.instruction.count = predicate.negated;
  s.input(kPredicate, {.name = predicate.name, .value = predicate.value});
  s.members_from_argument();
}

}  // namespace

bool decode_collective(Statement& statement) {
  Statement& s = statement;
  Instruction& instruction = s.instruction;
  if (s.name == "shfl") {
    take_all(s, {"sync", "b32"});
    instruction.run =
        std::array{shuffle<Shuffle::Up>, shuffle<Shuffle::Down>, shuffle<Shuffle::Butterfly>,
                   shuffle<Shuffle::Index>}[take_one(s, {"up", "down", "bfly", "idx"})];
    s.output_pair(kB32);
    for (int i = 0; i < 3; ++i) s.input(kB32);
    s.members_from_argument();
  } else if (s.name == "bar" || s.name == "barrier") {
    decode_barrier(s);
  } else if (s.name == "vote") {
    decode_vote(s);
  } else if (s.name == "redux") {
    s.require_target(80);
    take_all(s, {"sync"});
    instruction.mode = take_one(s, {"add", "min", "max", "and", "or", "xor"});
    instruction.is_signed = take_one(s, {"s32", "u32", "b32"}) == 0;
    s.simple(reduce, kB32, {kB32});
    s.members_from_argument();
  } else if (s.name == "ldmatrix") {
    take_all(s, {"sync", "aligned", "m8n8", "b16"});
    instruction.count = 1 << take_one(s, {"x1", "x2", "x4"});
    instruction.mode = s.take("trans");
    if (s.choose({"shared", "shared::cta"}) >= 0) instruction.space = Space::Shared;
    instruction.run = load_matrices;
    s.vector(kB32, instruction.count, true);
    s.address();
    s.members_all();
  } else if (s.name == "mma") {
    s.require_target(80);
    take_all(s, {"sync", "aligned", "m16n8k16", "row", "col", "f32", "bf16", "bf16", "f32"});
    instruction.run = multiply_matrices;
    s.vector(kF32, 4, true);
    s.vector(kB32, 4, false);
    s.vector(kB32, 2, false);
    s.vector(kF32, 4, false);
    s.members_all();
  } else if (s.name == "griddepcontrol") {
    s.require_target(90);
    instruction.run = take_one(s, {"wait", "launch_dependents"}) == 0 ? wait_for_earlier_grids
                                                                      : launch_dependents;
  } else if (s.name == "activemask" && s.take("b32")) {
    s.simple(active_mask, kB32, {});
  } else if (s.name == "trap") {
    instruction.run = trap;
  } else {
    return false;
  }
  return true;
}

}  // namespace heed::standin
