// Turns some of a plan's steps into launches, with every size and address filled in.
#pragma once

#include "runtime/cuda/layout.h"
#include "runtime/cuda/recording.h"

namespace heed::runtime::cuda {

// Where a value lies on the device.
struct Placed {
  std::byte* data = nullptr;
  Reach reach;
  std::vector<std::int64_t> strides;  // Of one of the caller's arrays, as in View.
};

// The device's memory that is no value's.
struct Fixtures {
  std::byte* inbox = nullptr;
  std::byte* zeros = nullptr;
  std::byte* barriers = nullptr;
  std::byte* scratch = nullptr;
  std::byte* library_work = nullptr;
  std::byte* clocks = nullptr;
  std::int64_t* fault = nullptr;
};

// `place` is asked only about values that the steps use. Loops that are not whole scans are
// unrolled, and the stepped one is left out.
std::vector<Operation> list_operations(const ir::Plan& plan, const LoadedProgram& code,
                                       std::span<const ir::Step> steps, const Layout& layout,
                                       ir::Extents extents, const Fixtures& fixtures,
                                       const std::function<Placed(ir::Value)>& place);

}  // namespace heed::runtime::cuda
