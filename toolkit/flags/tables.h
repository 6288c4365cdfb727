// The groups of flags that more than one interface offers.
#pragma once

#include "toolkit/flags/flags.h"

namespace heed {
struct CompileOptions;
}
namespace heed::toolkit {
struct PredictOptions;
struct TrainOptions;
}  // namespace heed::toolkit

namespace heed::show {
struct ListingOptions;
}

namespace heed::text {
struct Source;
enum class BleuTokens : std::uint8_t;
}  // namespace heed::text

namespace heed::flags {

// `precision` is the default that help shows.
void machine_flags(Flags& f, CompileOptions& m, const char* precision = "auto");
void set_flag(Flags& f, Assignments& overrides);
void table_flags(Flags& f, text::Source& source);
void encoding_flag(Flags& f, text::Source& source);
void bleu_flag(Flags& f, std::optional<text::BleuTokens>& target);

void batch_flag(Flags& f, toolkit::PredictOptions& p);
void n_best_flag(Flags& f, toolkit::PredictOptions& p);
void beam_flags(Flags& f, toolkit::PredictOptions& p);
void sampling_flags(Flags& f, toolkit::PredictOptions& p);

void mode_flag(Flags& f, show::ListingOptions& l);
void disable_flag(Flags& f, show::ListingOptions& l);
// With `from_spec`, also those that IR text cannot serve.
void listing_flags(Flags& f, show::ListingOptions& l, bool from_spec);

// What shapes one step: the optimiser, its schedule, accumulation, the average and freezing.
void update_flags(Flags& f, toolkit::TrainOptions& t);
// All of TrainOptions, and a --config for with_config.
void training_flags(Flags& f, toolkit::TrainOptions& t);

}  // namespace heed::flags
