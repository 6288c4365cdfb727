// A checkpoint is one safetensors file, so that it is replaced whole or not at all.
#include "toolkit/runs/checkpoint.h"

#include <fmt/format.h>

#include <charconv>
#include <utility>

namespace heed::toolkit {
namespace {

template <class P, class Visit>
void for_each_number(P& progress, const Visit& visit) {
  visit("epoch", progress.epoch);
  visit("batch", progress.batch);
  visit("steps", progress.steps);
  visit("skipped", progress.skipped);
  visit("skipped_in_a_row", progress.skipped_in_a_row);
  visit("loss", progress.loss);
  visit("tokens", progress.tokens);
  visit("reported_loss", progress.reported_loss);
  visit("first_loss", progress.first_loss);
  visit("validated_step", progress.validated_step);
  visit("best_step", progress.best_step);
  visit("best_loss", progress.best_loss);
  visit("best_metric", progress.best_metric);
  visit("lowest_loss", progress.lowest_loss);
  visit("highest_metric", progress.highest_metric);
  visit("stalls", progress.stalls);
  visit("rate_factor", progress.rate_factor);
}

}  // namespace

void save_checkpoint(const io::Path& folder, const Run& run, Checkpoint checkpoint) {
  io::TensorFile& file = checkpoint.file;
  // fmt prints the shortest text that reads back as the same number.
  for_each_number(checkpoint.progress, [&](const char* name, auto number) {
    file.metadata[name] = fmt::to_string(number);
  });
  save_tensors(folder / kCheckpointFile, run, std::move(file));
}

Checkpoint load_checkpoint(const io::Path& folder) {
  const io::Path path = folder / kCheckpointFile;
  io::TensorFile file = load_tensors(path);
  Progress progress;
  if (auto& saved = file.metadata; saved["heed.format"] == "1") {
    saved["first_loss"] = "0";
    saved["lowest_loss"] = saved["best_step"] == "0" ? "inf" : saved["best_loss"];
    saved["highest_metric"] = saved["best_metric"];
    progress.may_lack_best = true;
  }
  for_each_number(progress, [&](const char* name, auto& number) {
    const std::string& text = file.metadata[name];
    if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) {
      throw UserError(fmt::format("{} is not a checkpoint: it lacks `{}`", path.string(), name));
    }
  });
  return {progress, std::move(file)};
}

}  // namespace heed::toolkit
