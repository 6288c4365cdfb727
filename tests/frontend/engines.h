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

inline runtime::Arrays run(Engine engine, const ir::Graph& graph, const runtime::Feed& feed,
                           bool gradients = false) {
  const CompileOptions options{
      .gradients = gradients, .input_gradients = gradients, .precision = Precision::F32};
  if (engine == Engine::Interpreter) {
    return runtime::interpret(passes::unoptimised(graph, runtime::resolved(options)), feed);
  }
  runtime::ThreadPool pool(1);
  return runtime::evaluate(runtime::compile(graph, options), feed, pool);
}

}  // namespace heed::test
