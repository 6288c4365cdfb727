// Translating and its answers: the half of the C API that exported libraries have too.
#include <limits>
#include <vector>

#include "api/c/boundary.h"
#include "toolkit/flags/tables.h"

using namespace heed;

struct heed_answers {
  std::vector<toolkit::Answer> lines;
};

namespace {

constexpr double kNoScore = std::numeric_limits<double>::quiet_NaN();

toolkit::TranslateOptions read_options(const char* const* given) {
  toolkit::TranslateOptions options;
  flags::Flags table;
  flags::batch_flag(table, options.predict);
  flags::n_best_flag(table, options.predict);
  flags::beam_flags(table, options.predict);
  flags::sampling_flags(table, options.predict);
  table.text("--prefix", "TEXT", options.prefix, "");
  table.number("--first-line", options.first_line, 1, flags::kMany, "");
  api::apply(table, given);
  return options;
}

const toolkit::Prediction* find(const heed_answers* answers, size_t line, size_t rank) {
  return rank < heed_answers_ranks(answers, line) ? &answers->lines[line].predictions[rank]
                                                  : nullptr;
}

}  // namespace

heed_error* heed_translate(heed_model* model, const char* const* lines, size_t count,
                           const char* const* options, heed_answers** answers) {
  return api::hand_out(answers, [&]() -> heed_answers {
    api::require_given(model, "`model`");
    if (count > 0) api::require_given(static_cast<const void*>(lines), "`lines`");
    std::vector<std::string> texts;
    for (size_t i = 0; i < count; ++i) {
      api::require_given(lines[i], fmt::format("`lines[{}]`", i));
      texts.emplace_back(lines[i]);
    }
    return {model->translate(texts, read_options(options)).answers};
  });
}

void heed_model_free(heed_model* model) { delete model; }

size_t heed_answers_lines(const heed_answers* answers) {
  return answers == nullptr ? 0 : answers->lines.size();
}

size_t heed_answers_ranks(const heed_answers* answers, size_t line) {
  return line < heed_answers_lines(answers) ? answers->lines[line].predictions.size() : 0;
}

const char* heed_answers_text(const heed_answers* answers, size_t line, size_t rank) {
  const toolkit::Prediction* found = find(answers, line, rank);
  return found == nullptr ? nullptr : found->text.c_str();
}

double heed_answers_score(const heed_answers* answers, size_t line, size_t rank) {
  const toolkit::Prediction* found = find(answers, line, rank);
  return found == nullptr ? kNoScore : found->score;
}

double heed_answers_log_probability(const heed_answers* answers, size_t line, size_t rank) {
  const toolkit::Prediction* found = find(answers, line, rank);
  return found == nullptr ? kNoScore : found->log_probability;
}

const char* heed_answers_warning(const heed_answers* answers, size_t line) {
  if (line >= heed_answers_lines(answers) || answers->lines[line].warning.empty()) return nullptr;
  return answers->lines[line].warning.c_str();
}

void heed_answers_free(heed_answers* answers) { delete answers; }
