// Scores and predicts each record of a test set, and totals the results by source length.
#include "toolkit/decode/evaluation.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "toolkit/data/text/unicode.h"

namespace heed::toolkit {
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
  const text::Tokeniser& tokeniser = codec.tokeniser(codec.fields[source]);
  const std::string& text = record.fields[source];
  const std::int64_t length = tokeniser.unit() == text::Unit::Char
                                  ? std::ssize(tokeniser.encode(text))
                                  : std::ssize(text::words(text));
  return std::ranges::lower_bound(kBandEnds, length) - kBandEnds.begin();
}

std::vector<text::Reference> references_of(const text::Record& record, const Codec& codec) {
  const text::Tokeniser& tokeniser = codec.tokeniser(codec.fields[*codec.target()]);
  std::vector<text::Reference> references;
  for (std::size_t i = 0; i < record.fields.size(); ++i) {
    if (i != codec.target() && i < codec.fields.size()) continue;
    references.push_back({record.fields[i], tokeniser.join(tokeniser.pieces(record.fields[i]))});
  }
  return references;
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
  if (task == Task::Generate) {
    all.insert(all.end(),
               {{"wer", metrics.word_error_rate()}, {"cer", metrics.character_error_rate()}});
  }
  return all;
}

bool predicts(const Run& run) { return run.codec.target() && run.codec.fields.size() > 1; }

TestSet read_test_set(text::Source source, const Run& run, text::Blanks blanks, bool references) {
  const bool inherits = source.paths.size() == 1 && source.columns.empty() &&
                        source.format != text::Format::Lines && !run.columns.empty();
  if (inherits) source.columns = run.columns;
  source.titles = run.titles;
  source.window = run.codec.window;
  const text::RecordReader reader(source, text_inputs(run.codec.fields),
                                  references && predicts(run));
  TestSet test{{}, reader.notes()};
  reader.for_each([&](const text::Record& record) { test.records.push_back(record); }, blanks);
  if (test.records.empty()) throw UserError(fmt::format("{} has no text", source.paths[0]));
  if (inherits) {
    test.notes.push_back({fmt::format("{} is read by training's --columns {}", source.paths[0],
                                      fmt::join(run.columns, ","))});
  }
  return test;
}

text::BleuTokens fitting_bleu_tokens(std::span<const text::Record> records, const Codec& codec) {
  std::vector<std::string_view> targets;
  for (const text::Record& record : records) {
    if (codec.target()) targets.emplace_back(record.fields[*codec.target()]);
  }
  return text::fitting_bleu_tokens(targets);
}

std::vector<PairScore> score_records(std::span<const text::Record> records, const Codec& codec,
                                     Scorer& scorer, BatchSize size, const Poll& poll) {
  Dataset data;
  std::vector<PairScore> results;
  std::vector<std::size_t> owners;  // Each example's record.
  for (const text::Record& record : records) {
    Encoded encoded = codec.encode(record);
    results.push_back({{}, encoded.fault});
    if (!encoded.fault.empty()) continue;
    for (const Example& example : codec.windows(std::move(encoded.example))) {
      data.add(example);
      owners.push_back(results.size() - 1);
    }
  }
  auto owner = owners.begin();
  for (const PairScore& part : scorer.score(data, size, poll)) {
    PairScore& result = results[*owner++];
    result.score += part.score;
    if (!part.fault.empty()) result.fault = part.fault;
  }
  return results;
}

std::vector<Query> queries_of(std::span<const text::Record> records, const Codec& codec) {
  std::vector<Query> queries;
  for (const text::Record& record : records) {
    Query& query = queries.emplace_back(Query{record.fields, queries.size()});
    query.texts.resize(codec.fields.size());
    query.texts[*codec.target()].clear();
    if (record.fault != text::kEmptySide) query.fault = record.fault;
  }
  return queries;
}

Evaluation summarise(std::span<const text::Record> records, const Codec& codec,
                     std::span<const PairScore> scores, std::span<const Answer> answers,
                     std::optional<text::BleuTokens> bleu_tokens) {
  Evaluation result{{}, empty_bands()};
  result.bleu_tokens = bleu_tokens ? *bleu_tokens : fitting_bleu_tokens(records, codec);
  for (const Answer& answer : answers) {
    result.outputs.push_back(answer.predictions[0].text);
    result.warnings.push_back(answer.warning);
    result.unanswered += answer.unanswered() ? 1 : 0;
    result.cut += answer.cut ? 1 : 0;
  }
  for (std::size_t i = 0; i < records.size(); ++i) {
    text::Metrics metrics;
    if (!answers.empty()) {
      metrics = {result.outputs[i], references_of(records[i], codec), result.bleu_tokens};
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

}  // namespace heed::toolkit
