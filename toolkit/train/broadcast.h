// Hands what the leader has read to the other ranks, which therefore need no files, and cannot
// differ from it in spec, vocabularies, text or weights. Each function is a collective.
#pragma once

#include <optional>

#include "driver/engine.h"
#include "toolkit/runs/run_directory.h"
#include "toolkit/train/cluster/cluster.h"
#include "toolkit/train/corpus.h"
#include "toolkit/train/parameter_block.h"

namespace heed::toolkit {

// Throws UserError if the ranks' own settings would take them different ways.
void require_agreement(Cluster& cluster, const driver::Spec& spec, const TrainOptions& options,
                       const driver::Engine& engine);

class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const io::Path& path() const { return path_; }

 private:
  io::Path path_;
};

// A run travels as the files of its folder. To check its spec again takes its imports from there.
void send_run(Cluster& cluster, const Run& run);
Run receive_run(Cluster& cluster, const io::Path& folder);

// These fill the other ranks' copies from the leader's.
void share_data(Cluster& cluster, TrainingData& data, const Fields& fields);
void share_block(Cluster& cluster, const ParameterBlock& block);

}  // namespace heed::toolkit
