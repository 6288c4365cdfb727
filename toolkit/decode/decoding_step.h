// A model's decoding program at work on one batch: log-probabilities and watched values, for each
// of its rows. A row is one beam of one example.
#pragma once

#include "runtime/executable.h"
#include "toolkit/decode/ancestry.h"
#include "toolkit/decode/search.h"

namespace heed::toolkit {

// One tensor, in F64; or, for a value within `generate`, one for each step.
struct Watched {
  bool stepped = false;
  std::vector<runtime::Tensor> arrays;
};
using Watches = std::map<std::string, Watched>;

struct DecodingProgram {
  ir::Graph graph;  // As `decoding_graph` gave it, for one example.
  runtime::Program program;
};

class DecodingStep {
 public:
  // `program` and `pool` must outlive it.
  DecodingStep(const DecodingProgram& program, runtime::ThreadPool& pool,
               std::shared_ptr<runtime::WeightStore> weights);

  // Packs the weights now, and not when the first batch comes.
  void prepare() { executable_.prepare(); }

  // Runs all that precedes the first of at most `steps` steps; for a model that does not generate,
  // everything. An example has `width` rows.
  void start(const runtime::Inputs& inputs, int width, int steps);
  // As in search::Decoder.
  void step(std::int64_t position, std::span<const std::int32_t> parents,
            std::span<const text::Id> previous);
  void use_beams(std::int64_t example, std::int32_t beams) {
    executable_.set_length(*executable_.graph().beam, example, beams);
  }
  void retire(std::int64_t example, std::int64_t position) {
    executable_.set_length(*graph_.stepped, example, static_cast<std::int32_t>(position + 1));
  }

  const runtime::BatchShape& shape() const { return shape_; }
  std::span<const float> log_probabilities(std::int64_t row, std::int64_t position);
  // Of the latest step; see search::Distribution and search::Shortlist.
  std::span<const float> peaks(std::int64_t row) const;
  bool has_shortlist() const { return shortlist_.exists; }
  search::Shortlist shortlist(std::int64_t row) const;
  // For a hypothesis that was in rows[t] at step t.
  Watches watched(std::span<const std::int32_t> rows) const;

 private:
  // A port that the program may have, and its view for the present batch.
  struct Place {
    bool exists = false;
    runtime::PortHandle port;
    runtime::View view;
  };
  struct Watch {
    std::string name;
    Place place;
    ir::Type type;  // For one example and beam.
    bool stepped = false;
    std::vector<std::vector<runtime::Tensor>> history;  // By step, then row.
  };

  bool stepped() const { return graph_.stepped.has_value(); }
  Place find(const ir::Port& port) const;
  void record(std::int64_t position);
  runtime::Tensor read(const Watch& watch, std::int64_t row, std::int64_t position) const;

  const ir::Graph& graph_;
  runtime::Executable executable_;
  std::int64_t classes_;
  Place previous_;
  Place log_probabilities_;
  Place peaks_;
  Place shortlist_;
  Place shortlist_runs_;
  std::vector<Watch> watches_;
  runtime::BatchShape shape_;
  std::int64_t width_ = 1;
  Ancestry ancestry_;
};

}  // namespace heed::toolkit
