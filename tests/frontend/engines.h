// Runs a front-end graph on a batch, in the interpreter or as compiled code.
#pragma once

#include <cstdint>

#include "driver/compile.h"
#include "passes/pipeline.h"
#include "runtime/executable.h"
#include "runtime/interpreter.h"

namespace heed::test {

enum class Engine : std::uint8_t { Interpreter, Jit };

inline const char* name_of(Engine engine) { return engine == Engine::Jit ? "Jit" : "Interpreter"; }

inline runtime::Tensors run(Engine engine, const ir::Graph& graph, const runtime::Inputs& inputs,
                            bool gradients = false) {
  const CompileOptions options{
      .gradients = gradients, .input_gradients = gradients, .precision = Precision::F32};
  if (engine == Engine::Interpreter) {
    return runtime::interpret(passes::unoptimised(graph, driver::resolved(options)), inputs);
  }
  runtime::ThreadPool pool(1);
  return runtime::evaluate(driver::compile(graph, options), inputs, pool);
}

}  // namespace heed::test
