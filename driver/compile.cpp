#include "driver/compile.h"

#include <array>

#include "backend/backend.h"
#include "driver/compile_gpu.h"
#include "driver/gpu_check.h"
#include "ir/error.h"
#include "passes/plan.h"
#include "runtime/thread_pool.h"

namespace heed::runtime {

passes::Options pass_options(const CompileOptions& options) {
  const ir::Element usual = options.gpu || backend::find_target(options.cpu).native_bf16
                                ? ir::Element::BF16
                                : ir::Element::F32;
  const std::array operands{usual, ir::Element::F32, ir::Element::BF16, ir::Element::I8};
  if (options.gradients && options.precision == Precision::Int8) {
    throw UserError("int8 is for using a trained model; gradients need auto, f32 or bf16");
  }
  if (options.gpu && !options.cpu.empty())
    throw UserError("--cpu names a processor, and does not go with --device cuda");
  if (options.gpu && options.precision == Precision::Int8)
    throw UserError("int8 is for processors; --device cuda takes auto, f32 or bf16");
  return {.gradients = options.gradients,
          .input_gradients = options.input_gradients,
          .seeded = options.seeded,
          .beams = options.beams,
          .operands = operands.at(static_cast<std::size_t>(options.precision)),
          .long_sequences = options.long_sequences,
          .gpu = options.gpu.has_value()};
}

std::shared_ptr<const ir::Compiled> compile(const ir::Graph& graph, const CompileOptions& options) {
  if (const cuda::Device* device = find_device(options)) {
    std::shared_ptr<const ir::Compiled> compiled =
        compile_for_gpu(graph, options, describe(*device));
    if (options.check_gpu) check_against_processor(compiled, graph, options);
    return compiled;
  }
  return backend::compile(
      passes::make_plan(passes::optimise(graph, pass_options(options)), options.in_place),
      backend::find_target(options.cpu), options.cache, available_cores());
}

const cuda::Device* find_device(const CompileOptions& options) {
  return options.gpu ? &cuda::Device::open(*options.gpu) : nullptr;
}

std::string default_cache_folder() { return backend::default_cache_folder(); }

}  // namespace heed::runtime
