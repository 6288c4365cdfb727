// The folder that training writes, which holds all that is needed to use or resume the model.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "toolkit/data/codec.h"
#include "toolkit/runs/saved_weights.h"

namespace heed::toolkit {

inline constexpr const char* kRunFile = "run.json";
inline constexpr const char* kModelFile = "model.safetensors";
inline constexpr const char* kCheckpointFile = "checkpoint.safetensors";
inline constexpr const char* kHistoryFile = "history.jsonl";
inline constexpr int kFormatVersion = 2;

// All that training fixes before its first step.
struct Run {
  driver::Spec spec;  // With its own copy of the library.
  frontend::Model model;
  Codec codec;
  TargetLengths target_lengths;
  // What must be the same for the run to be resumed: by flag, a value in JSON.
  std::map<std::string, std::string> recipe;
  std::vector<std::string> columns;  // Training's --columns.
  std::vector<std::string> titles;   // Of the columns that it read, if they had any.
  int format = kFormatVersion;       // That it was started in.

  const frontend::Interface& interface() const { return model.interface(); }
};

// Checks the spec, with vocabularies of the tokenisers' sizes.
Run make_run(driver::Spec spec, Tokenisers tokenisers, std::int64_t max_length);

// Replaces the run in the folder, if there is one, and no other files; but only once the new run,
// and `model` if that is given, are on the disk.
void save_run(const io::Path& folder, const Run& run, const runtime::Tensors* model);
// Throws what `save_run` would for a file that is in the way, and changes nothing.
void require_replaceable(const io::Path& folder, const Run& run);
// Completes a `save_run` that was killed as it moved its files in. The folder must be locked.
void finish_saving(const io::Path& folder);
bool holds_model(const io::Path& folder);
// The files of the run in the folder, whether or not they exist; none if it holds no run.
std::vector<io::Path> run_files(const io::Path& folder);
// Whether a run in one of the folders above it owns the file, or the file that it links to.
bool is_run_file(const io::Path& path);
void save_model(const io::Path& folder, const Run& run, const runtime::Tensors& model);
// Throws UserError if the folder holds no run, or one of its files has changed.
Run load_run(const io::Path& folder);

// Writes the tensors with the format's version and the run's axes.
void save_tensors(const io::Path& path, const Run& run, io::TensorFile file);
// Throws UserError for a format that this version cannot read.
io::TensorFile load_tensors(const io::Path& path);

struct Trained {
  Run run;
  std::shared_ptr<runtime::WeightStore> weights;
};

Trained load_trained(const io::Path& folder);

}  // namespace heed::toolkit
