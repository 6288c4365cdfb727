// Turns a function of one lane's values into the handler of an instruction, as a loop that the
// compiler vectorises.
#pragma once

#include <cstring>
#include <utility>

#include "tests/standin/machine/warp.h"

namespace heed::standin {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S16 = std::int16_t;
using S32 = std::int32_t;
using S64 = std::int64_t;

inline U32 truth(bool holds) { return holds ? kAllLanes : 0; }

// A function that takes this as its first parameter is given the instruction's `mode`.
struct Mode {
  U32 bits;
};

template <class Function, class Call = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class Out, class... In>
struct Lanewise<Function, Out (Function::*)(Mode, In...) const> {
  template <std::size_t... I>
  [[gnu::always_inline]] static void apply(Warp& warp, const Instruction& instruction, Mask lanes,
                                           std::index_sequence<I...> /*sources*/) {
    const Mode mode{instruction.mode};
    const void* const sources[] = {warp.at<In>(instruction.operands[I + 1])...};
    // Idle lanes compute too, from whatever their registers hold, so no function may trap.
    alignas(Row) Stored<Out> results[kLanes];
    Stored<Out>* to = lanes == kAllLanes ? warp.at<Out>(instruction.operands[0]) : results;
    // A destination either is a source or lies apart from it.
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int lane = 0; lane < kLanes; ++lane) {
      to[lane] = static_cast<Stored<Out>>(
          Function{}(mode, static_cast<In>(static_cast<const Stored<In>*>(sources[I])[lane])...));
    }
    if (lanes != kAllLanes) warp.commit(instruction.operands[0], results, lanes);
  }
  static void run(Warp& warp, const Instruction& instruction, Mask lanes) {
    apply(warp, instruction, lanes, std::index_sequence_for<In...>());
  }
};

template <class Function, class Out, class... In>
struct Lanewise<Function, Out (Function::*)(In...) const> {
  struct IgnoringMode {
    Out operator()(Mode /*mode*/, In... values) const { return Function{}(values...); }
  };
  static constexpr Handler run = Lanewise<IgnoringMode>::run;
};

// The first operand is the destination, and the others are the function's arguments.
template <class Function>
Handler lanewise(Function /*function*/) {
  return Lanewise<Function>::run;
}

}  // namespace heed::standin
