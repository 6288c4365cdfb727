// Joins the passes to the back end: a front-end graph in, native code out.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "passes/pipeline.h"

namespace heed::ir {
struct Compiled;
}

namespace heed::runtime {

namespace cuda {
class Device;
}

enum class Precision : std::uint8_t { Auto, F32, BF16, Int8 };

// From this length on, attention's weights take more memory in training than all else.
inline constexpr std::int64_t kLongSequence = 400;

struct CompileOptions {
  bool gradients = false;
  bool input_gradients = false;
  bool seeded = false;          // See passes::Options.
  bool beams = false;           // The same.
  bool long_sequences = false;  // The same.
  bool in_place = false;        // Inputs and outputs with rows are bound, not viewed.
  Precision precision = Precision::Auto;
  std::string cpu;    // Empty for the host.
  std::string cache;  // A folder for object code, such as default_cache_folder(); empty for none.
  std::optional<int> gpu;  // The number of the one to run on, in place of the processor.
  bool check_gpu = true;   // See check_against_processor.
  // Outputs which that leaves out: rankings, in which rounding may swap near ties.
  std::vector<std::string> unchecked;
};

std::string default_cache_folder();

// Null for the processor. Throws UserError if there is no such GPU.
const cuda::Device* find_device(const CompileOptions& options);

// Resolves Precision::Auto for the device.
passes::Options pass_options(const CompileOptions& options);

std::shared_ptr<const ir::Compiled> compile(const ir::Graph& graph, const CompileOptions& options);

}  // namespace heed::runtime
