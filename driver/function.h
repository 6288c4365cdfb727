// A checked spec as a function of the caller's arrays, which compiled code reads where they lie.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "driver/engine.h"
#include "driver/tensor.h"
#include "driver/weights.h"
#include "frontend/frontend.h"

namespace heed::runtime {

// What decides the program that a call runs. Each is compiled when it is first wanted.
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
  Tensors inputs;
  Tensors parameters;
  // If given, the parameters are taken not to have changed since the last call with this number.
  std::optional<std::uint64_t> version;
  std::uint64_t key = 0;  // Decides every random draw.
  Tensors destinations;   // For outputs without rows, dense; the others are allocated.
  Allocator allocator = allocate;
};

// What a deferred call keeps for its backward pass, its inputs and parameters included.
class Tape;
class Program;

struct Result {
  Tensors outputs;  // Padded like the inputs, with zeros.
  BatchShape batch;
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
  // Takes the gradient of each float output that is not detached, by that output's name. It may be
  // called again. Without `zeros`, it leaves out the gradients that none of those reaches.
  Tensors backward(Tape& tape, const Tensors& gradients, bool zeros = true,
                   const Allocator& allocator = allocate);

 private:
  const std::shared_ptr<Program>& program(Request request, const BatchShape& batch);
  void require_reachable(const Tensors& tensors) const;

  frontend::Model model_;
  Engine& engine_;
  std::vector<std::string> usual_outputs_;
  std::vector<std::string> outputs_;
  std::mutex mutex_;
  std::map<std::pair<Request, bool>, std::shared_ptr<Program>> programs_;
};

// Views, with `prefix` before each name.
Tensors tensors_of(const Weights& weights, const std::string& prefix = "");

}  // namespace heed::runtime
