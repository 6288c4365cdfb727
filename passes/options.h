// All that can be said about a compilation. Flags fill it in, the driver adds the target, and the
// passes read it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/port.h"
#include "ir/target.h"
#include "passes/remark.h"

namespace heed {

// Of the operands of matrix products.
enum class Precision : std::uint8_t { Auto, F32, BF16, Int8 };

struct CompileOptions {
  // Adds as outputs the gradient of the loss, for each parameter that is not frozen and, with
  // `input_gradients`, for each such F32 input.
  bool gradients = false;
  bool input_gradients = false;
  // The gradients are not those of the loss. They follow from a cotangent for each F32 output,
  // which a caller with its own autodiff supplies after the forward pass.
  bool cotangents = false;
  // Gives a stepped graph one more length, the beam width, as the last row of its stepped input and
  // of all that depends on it.
  bool beams = false;
  // Trades arithmetic for memory that is linear in the lengths, in attention outside loops.
  bool long_sequences = false;
  // Even the inputs and outputs that have rows are the caller's arrays, and not the arena's.
  bool in_place = false;

  std::optional<Precision> precision;  // If the user names none, Auto.
  std::string cpu;                     // Empty for the host.
  std::string cache;                   // A folder for object code; empty for none.
  std::optional<int> gpu;  // The number of the one to run on, in place of the processor.
  int threads = 1;         // That the program will run on.
  bool announce = false;   // Says so on stderr if compiling takes over a second.

  bool check_gpu = true;  // See check_against_processor.
  // Outputs which that leaves out: rankings, in which rounding may swap near ties.
  std::vector<ir::Port> unchecked;

  ir::TargetInfo target;  // The driver finds it from `cpu` and `gpu`.
  // If given, passes add to it what they decide that the final graph will not show.
  passes::Remarks* remarks = nullptr;

  // What matrix products multiply.
  ir::Element operands() const {
    const Precision chosen = precision.value_or(Precision::Auto);
    if (chosen == Precision::Int8) return ir::Element::I8;
    const bool rounds = chosen == Precision::Auto ? target.native_bf16 : chosen == Precision::BF16;
    return rounds ? ir::Element::BF16 : ir::Element::F32;
  }

  // For a use that has a default of its own.
  CompileOptions with_usual(Precision usual) const {
    CompileOptions options = *this;
    options.precision = precision.value_or(usual);
    return options;
  }
};

}  // namespace heed
