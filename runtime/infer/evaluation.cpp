// Scores and predicts each record of a test set, and totals the results by source length.
#include "runtime/infer/evaluation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "runtime/text/unicode.h"

namespace heed::runtime {
namespace {

constexpr std::array<std::int64_t, 7> kBandEnds{5, 10, 15, 20, 30, 50, 100};

std::vector<LengthBand> empty_bands() {
  std::vector<LengthBand> bands(1);
  for (const std::int64_t end : kBandEnds) {
    bands.back().longest = end;
    bands.push_back({end + 1});
  }
  return bands;
}

std::size_t band_of(const text::Record& record, const Codec& codec) {
  const std::size_t source = *codec.source();
  const bool by_character = codec.tokeniser(codec.fields[source]).unit() == text::Unit::Char;
  const auto length =
      std::ssize((by_character ? text::characters : text::words)(record.fields[source]));
  return std::ranges::lower_bound(kBandEnds, length) - kBandEnds.begin();
}

}  // namespace

std::vector<std::pair<std::string, double>> figures(const Quality& quality, frontend::Task task) {
  using frontend::Task;
  std::vector<std::pair<std::string, double>> all{{"loss", quality.score.mean()}};
  if (task != Task::Loss) all.emplace_back("perplexity", std::exp(quality.score.mean()));
  const text::Metrics& metrics = quality.metrics;
  if (metrics.lines() == 0) return all;
  if (task == Task::Generate)
    all.insert(all.end(), {{"bleu", metrics.bleu()}, {"chrf", metrics.chrf()}});
  if (task == Task::Tag) all.emplace_back("tag_accuracy", metrics.word_accuracy());
  all.emplace_back("exact_match", metrics.exact_match());
  return all;
}

bool predicts(const Run& run) { return run.codec.target() && run.codec.fields.size() > 1; }

std::vector<text::Record> read_records(const text::Source& source, const Run& run,
                                       text::Blanks blanks) {
  std::vector<text::Record> records;
  text::for_each_record(
      source, run.codec.fields.size(),
      [&](const text::Record& record) { records.push_back(record); }, blanks);
  if (records.empty()) throw UserError(fmt::format("{} has no text", source.paths[0]));
  return records;
}

std::vector<PairScore> score_records(std::span<const text::Record> records, const Codec& codec,
                                     Scorer& scorer, BatchSize size, const Poll& poll) {
  Dataset data;
  std::vector<PairScore> results;
  for (const text::Record& record : records) {
    const Encoded encoded = codec.encode_whole(record);
    if (encoded.fault.empty()) data.add(encoded.example);
    results.push_back({{}, encoded.fault});
  }
  const std::vector<Score> scores = scorer.score(data, size, poll);
  auto next = scores.begin();
  for (PairScore& result : results) {
    if (result.fault.empty()) result.score = *next++;
  }
  return results;
}

std::vector<Query> queries_of(std::span<const text::Record> records, const Codec& codec) {
  std::vector<Query> queries;
  for (const text::Record& record : records) {
    queries.push_back({record.fields, queries.size()});
    queries.back().texts[*codec.target()].clear();
  }
  return queries;
}

Evaluation evaluate(std::span<const text::Record> records, const Codec& codec, Scorer& scorer,
                    Predictor* predictor, BatchSize size, text::BleuTokens bleu_tokens) {
  return summarise(
      records, codec, score_records(records, codec, scorer, size),
      predictor != nullptr ? predictor->answer(queries_of(records, codec)) : std::vector<Answer>{},
      bleu_tokens);
}

Evaluation summarise(std::span<const text::Record> records, const Codec& codec,
                     std::span<const PairScore> scores, std::span<const Answer> answers,
                     text::BleuTokens bleu_tokens) {
  Evaluation result{{}, empty_bands()};
  for (const Answer& answer : answers) result.outputs.push_back(answer.predictions[0].text);
  for (std::size_t i = 0; i < records.size(); ++i) {
    text::Metrics metrics;
    if (!answers.empty()) {
      metrics = {result.outputs[i], records[i].fields[*codec.target()], bleu_tokens};
    }
    const auto add_to = [&](Quality& quality) {
      ++quality.lines;
      quality.score += scores[i].score;
      quality.metrics += metrics;
    };
    add_to(result.overall);
    if (codec.source()) add_to(result.by_source_length[band_of(records[i], codec)].quality);
    if (!scores[i].fault.empty()) ++result.unscored;
  }
  std::erase_if(result.by_source_length,
                [](const LengthBand& band) { return band.quality.lines == 0; });
  return result;
}

}  // namespace heed::runtime
