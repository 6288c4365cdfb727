// A checked spec as a function of the caller's arrays, which compiled code reads where they lie.
// `heed run`, Python, PyTorch and C all call a spec through this.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include "driver/engine.h"
#include "driver/outputs.h"
#include "runtime/pool.h"

namespace heed::driver {

// What decides the program that a call runs. Each is compiled when it is first wanted. Names are
// as users spell them.
struct Request {
  frontend::Mode mode = frontend::Mode::Run;  // Not Predict.
  // Of Function::outputs; by default, its usual ones, which `heed run` gives.
  std::vector<std::string> outputs;
  // The parameters and float inputs whose gradients are wanted, as `grad.NAME`.
  std::set<std::string> differentiated;
  // Gradients come from `backward`. Otherwise they are those of `loss`, and among the outputs.
  bool deferred = false;
  std::set<std::string> detached;      // The outputs that will be given no gradient.
  std::optional<Precision> precision;  // By default, the engine's.

  auto operator<=>(const Request&) const = default;
};

struct Call {
  // With or without a batch axis, and with NAME.length for those that are padded.
  runtime::Tensors inputs;
  std::shared_ptr<runtime::WeightStore> weights;
  // These stand in for the store's, or for the whole of it. Nothing tells when a caller's arrays
  // have changed, so they are packed again for each call.
  runtime::Tensors parameters;
  std::uint64_t key = 0;  // Decides every random draw.
  Allocator allocator = runtime::allocate;
};

// What a deferred call keeps for its backward pass, its inputs and parameters included.
class Tape;

struct Result {
  runtime::Tensors outputs;  // Padded like the inputs, with zeros.
  std::shared_ptr<Tape> tape;
};

// Any thread may call it; calls take turns. All throw UserError for arrays that do not fit.
class Function {
 public:
  Function(frontend::Model model, Engine& engine);

  const frontend::Model& model() const { return model_; }
  // The names that a request may have: `result` or `result.N`, `loss`, `loss.added`,
  // `cross_entropy`, `logits` and `watch.NAME`, as far as the spec has them.
  const std::vector<std::string>& outputs() const { return outputs_; }
  const std::vector<std::string>& usual_outputs() const { return usual_outputs_; }
  // The parameters that are not frozen, and the float inputs.
  std::set<std::string> differentiable() const;

  Result call(const Request& request, const Call& call);
  // The outputs of a call that is not deferred, from the interpreter, and in F64.
  runtime::Tensors interpret(const Request& request, const Call& call) const;

  // Takes the gradient of each float output that is not detached, by that output's name. It may be
  // called again. Without `zeros`, it leaves out the gradients that none of those reaches.
  runtime::Tensors backward(Tape& tape, const runtime::Tensors& gradients, bool zeros = true,
                            const Allocator& allocator = runtime::allocate);

 private:
  friend class Tape;
  // A program, and an arena for each of its calls that is waiting for a backward pass.
  struct Variant {
    runtime::Program program;
    runtime::Pool<runtime::Executable> arenas;
  };

  ir::Graph graph_for(Request request) const;
  std::shared_ptr<Variant> variant_for(const Request& request, const runtime::BatchShape& batch);
  void lend(const runtime::Tensors& parameters, bool changed);
  void forward(Tape& tape, const Allocator& allocator);
  runtime::Tensors bind_outputs(runtime::Executable& executable, const Arguments& arguments,
                                bool backward, const Allocator& allocator) const;

  frontend::Model model_;
  Engine& engine_;
  std::vector<std::string> usual_outputs_;
  std::vector<std::string> outputs_;
  std::mutex mutex_;
  std::map<std::pair<Request, bool>, std::shared_ptr<Variant>> variants_;  // With long_sequences.
  std::shared_ptr<runtime::WeightStore> lent_ =
      std::make_shared<runtime::WeightStore>();  // For Call::parameters.
};

}  // namespace heed::driver
