// A model's loss and gradients, compiled for the batches that come.
#pragma once

#include <future>
#include "driver/engine.h"
#include "driver/parameters.h"
#include "toolkit/train/options.h"

namespace heed::toolkit {

// The model's parameters, with those that --freeze names frozen too. Throws UserError if a pattern
// matches none, or none is left to train.
driver::Parameters with_frozen(driver::Parameters parameters, const TrainOptions& options);

class TrainingProgram {
 public:
  // What decides the code, beside the graph.
  struct Variant {
    bool long_sequences = false;
    bool in_place = false;  // For inputs that lie on the GPU already.
    auto operator<=>(const Variant&) const = default;
  };

  // The engine must outlive it. `precision` stands in for the engine's.
  TrainingProgram(const frontend::Model& model, const TrainOptions& options, driver::Engine& engine,
                  std::optional<Precision> precision = {});

  const ir::Graph& graph() const { return graph_; }
  // The port of the loss that is reported: without smoothing or added terms, if there is a target.
  const ir::Port& reported() const { return reported_; }

  // Starts to compile in the background, for a corpus with sequences this long. All its batches
  // then run the same code. Later calls do nothing.
  void expect(std::int64_t longest);
  const std::optional<Variant>& expected() const { return expected_; }
  Variant variant_for(const runtime::Inputs& batch) const;

  // Waits for the compiler if need be.
  runtime::Program get(Variant variant);

 private:
  runtime::Program build(Variant variant) const;

  ir::Graph graph_;
  ir::Port reported_;
  driver::Engine& engine_;
  std::optional<Precision> precision_;
  std::optional<Variant> expected_;
  std::shared_future<runtime::Program> pending_;  // For the expected variant.
};

}  // namespace heed::toolkit
