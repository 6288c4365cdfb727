#include "toolkit/decode/translator.h"

#include <fmt/core.h>
#include <algorithm>
#include <utility>
#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/unicode.h"

namespace heed::toolkit {
namespace {

const text::Tokeniser& target_of(const Codec& codec) {
  return codec.tokeniser(codec.fields[*codec.target()]);
}

std::vector<Generator::Model> as_ensemble(std::vector<Generator::Model> models,
                                          const std::vector<const Codec*>& codecs) {
  const Codec& first = *codecs[0];
  for (std::size_t i = 1; i < models.size(); ++i) {
    const Codec& other = *codecs[i];
    if (models[i].task == models[0].task && other.fields.size() == first.fields.size() &&
        other.target() == first.target() && target_of(other).tokens() == target_of(first).tokens())
      continue;
    throw UserError(
        "the models of an ensemble must have the same inputs and the same target vocabulary; "
        "train them on the same files with the same token flags, and with --valid or --vocab, "
        "since --seed changes which lines are held out, and so the vocabularies");
  }
  return models;
}

}  // namespace

Translator::Translator(std::vector<const Codec*> codecs, std::vector<Generator::Model> models,
                       int threads)
    : codecs_(std::move(codecs)), generator_(as_ensemble(std::move(models), codecs_), threads) {}

Query Translator::parse(const std::string& line, const std::string& prefix,
                        std::uint64_t key) const {
  const Codec& codec = this->codec();
  if (generator_.task() != frontend::Task::Generate && !prefix.empty())
    throw UserError("--prefix is for a model that generates, and this one gives labels");
  text::Record record = text::parse_record(line, std::max<std::size_t>(codec.fields.size() - 1, 1));
  Query query{.texts = std::move(record.fields), .key = key};
  if (record.fault != text::kEmptySide) query.fault = record.fault;
  std::string start = text::repair(prefix);
  if (codec.fields.size() == 1) {
    query.texts[0] = fmt::format("{} {}", text::trim(start), text::trim(query.texts[0]));
    if (text::is_blank(start)) query.texts[0].erase(0, 1);
  } else {
    query.texts.insert(query.texts.begin() + static_cast<int>(*codec.target()), std::move(start));
  }
  return query;
}

// Gives nothing if there is nothing to compute.
std::optional<Prompt> Translator::encode(const Query& query, Answer& answer) const {
  const auto refuse = [&](const std::string& fault) {
    answer.warning = "it has " + fault + ", so its answer is empty";
    return std::nullopt;
  };
  if (!query.fault.empty()) return refuse(query.fault);
  std::vector<std::string> texts = query.texts;
  const std::string prefix = std::exchange(texts[*codec().target()], {});
  const std::int64_t blanks = std::ranges::count_if(texts, text::is_blank);
  if (blanks > 1)
    return blanks < std::ssize(texts) ? refuse("an empty input (tabs separate inputs)")
                                      : std::nullopt;

  Prompt prompt{.prefix = target_of(codec()).encode(prefix), .key = query.key};
  for (const Codec* each : codecs_) {
    Encoded encoded = each->encode(texts);
    if (!encoded.fault.empty()) return refuse(encoded.fault);
    prompt.examples.push_back(std::move(encoded.example));
  }
  if (const std::optional<std::size_t> source = codec().source()) {
    answer.source_tokens = codec().tokeniser(codec().fields[*source]).pieces(texts[*source]);
    prompt.source_length = std::ssize(answer.source_tokens);
  }
  if (std::ssize(prompt.prefix) > codec().limit())
    return refuse(fmt::format("a prefix of more than {} tokens", codec().limit()));
  return prompt;
}

Prediction Translator::decode(Candidate candidate, const Query& query, const Prompt& prompt,
                              const Answer& answer) const {
  const text::Tokeniser& tokeniser = target_of(codec());
  Prediction prediction{std::move(candidate)};
  // A prefix keeps its own spelling, even where the vocabulary lacks it.
  const std::vector<std::string> forced = tokeniser.pieces(query.texts[*codec().target()]);
  for (std::size_t t = 0; t < prediction.ids.size(); ++t) {
    if (t < prompt.prefix.size()) {
      prediction.tokens.push_back(forced[t]);
    } else if (!prediction.attended.empty() && prediction.ids[t] == text::kUnknown) {
      prediction.tokens.push_back(answer.source_tokens[prediction.attended[t]]);
    } else {
      prediction.tokens.push_back(tokeniser.piece(prediction.ids[t]));
    }
  }
  prediction.text = tokeniser.join(prediction.tokens);
  return prediction;
}

std::vector<Answer> Translator::answer(std::span<const Query> queries,
                                       const TranslateOptions& options) {
  std::vector<Answer> answers(queries.size());
  std::vector<Prompt> prompts;
  std::vector<std::size_t> asked;  // Each prompt's query.
  for (std::size_t i = 0; i < queries.size(); ++i) {
    if (std::optional<Prompt> prompt = encode(queries[i], answers[i])) {
      prompts.push_back(*std::move(prompt));
      asked.push_back(i);
    }
  }
  PredictOptions predict = options.predict;
  // Subwords can spell anything, so their unknown token is never right.
  predict.search.allow_unknown = target_of(codec()).unit() != text::Unit::Subword;
  const Watching watching = options.watch_all ? Watching{Watching::Kind::All}
                                              : Watching{Watching::Kind::Named, options.watched};
  std::vector<Generated> results = generator_.generate(prompts, predict, watching, options.poll);

  for (std::size_t i = 0; i < results.size(); ++i) {
    Answer& answer = answers[asked[i]];
    for (Candidate& candidate : results[i].candidates)
      answer.predictions.push_back(
          decode(std::move(candidate), queries[asked[i]], prompts[i], answer));
    answer.warning = std::move(results[i].warning);
    answer.cut = results[i].cut;
  }
  for (Answer& answer : answers) {
    answer.computed = !answer.predictions.empty();
    if (!answer.computed) answer.predictions.emplace_back();
  }
  return answers;
}

Translation Translator::translate(std::span<const std::string> lines,
                                  const TranslateOptions& options) {
  if (!options.prefixes.empty() && options.prefixes.size() != lines.size())
    throw UserError(
        fmt::format("there are {} lines, but {} prefixes", lines.size(), options.prefixes.size()));
  Translation result;
  for (std::size_t i = 0; i < lines.size(); ++i)
    result.queries.push_back(parse(lines[i],
                                   options.prefixes.empty() ? options.prefix : options.prefixes[i],
                                   options.first_line + i));
  result.answers = answer(result.queries, options);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    std::string& warning = result.answers[i].warning;
    if (text::is_text(lines[i]) || lines[i].size() > text::kMaxLineBytes) continue;
    warning =
        fmt::format("this is not valid UTF-8 text{}{}", warning.empty() ? "" : ", and ", warning);
  }
  return result;
}

}  // namespace heed::toolkit
