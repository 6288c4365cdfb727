// The JSON form of each result.
#include "cli/json.h"

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <span>

namespace heed::cli {
namespace {

using Json = nlohmann::ordered_json;

// A byte token is half a character, so it is replaced and not refused.
std::string line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json status_json(const toolkit::Status& status, const char* metric) {
  Json json;
  json["epoch"] = status.epoch;
  json["steps"] = status.steps;
  json["train_loss"] = status.train_loss;
  if (status.validation) {
    json["valid_loss"] = status.validation->loss;
    if (status.has_perplexity) json["valid_perplexity"] = std::exp(status.validation->loss);
    if (metric != nullptr) json[std::string("valid_") + metric] = status.validation->metric;
  }
  json["lr"] = status.rate;
  json["skipped_steps"] = status.skipped;
  json["best_step"] = status.best_step;
  json["target_tokens_per_s"] = std::round(status.tokens_per_second);
  return json;
}

Json nested(std::span<const double> values, std::span<const std::int64_t> shape) {
  if (shape.empty()) return values[0];
  const std::size_t stride = values.size() / shape[0];
  Json items = Json::array();
  for (std::size_t at = 0; at < values.size(); at += stride) {
    items.push_back(nested(values.subspan(at, stride), shape.subspan(1)));
  }
  return items;
}

Json prediction_json(const toolkit::Prediction& prediction) {
  Json json;
  json["text"] = prediction.text;
  json["tokens"] = prediction.tokens;
  json["log_probability"] = prediction.log_probability;
  json["score"] = prediction.score;
  for (const auto& [name, watched] : prediction.watched) {
    Json steps = Json::array();
    for (const runtime::Tensor& array : watched.arrays)
      steps.push_back(nested(array.doubles(), array.shape));
    json["watch"][name] = watched.stepped ? steps : steps[0];
  }
  return json;
}

void add_quality(Json& json, const toolkit::Quality& quality, frontend::Task task) {
  json["lines"] = quality.lines;
  for (const auto& [name, value] : toolkit::figures(quality, task)) json[name] = value;
}

Json placed(const std::string& message, const std::optional<frontend::Place>& at) {
  Json json{{"message", message}};
  if (at)
    json.update({{"file", at->file},
                 {"line", at->line},
                 {"column", at->column},
                 {"end_line", at->end_line},
                 {"end_column", at->end_column}});
  return json;
}

}  // namespace

std::string to_json(const std::vector<frontend::Finding>& findings,
                    const frontend::Interface* interface) {
  Json json{{"ok", interface != nullptr}, {"diagnostics", Json::array()}};
  for (const frontend::Finding& finding : findings) {
    Json entry = placed(finding.message, finding.where);
    entry["severity"] = finding.warning ? "warning" : "error";
    entry["notes"] = Json::array();
    for (const auto& [text, where] : finding.notes) entry["notes"].push_back(placed(text, where));
    if (!finding.advice.empty()) entry["help"] = finding.advice;
    json["diagnostics"].push_back(entry);
  }
  if (interface == nullptr) return line(json);
  json["name"] = interface->name;
  json["parameters"] = Json::array();
  for (const frontend::Parameter& each : interface->parameters)
    json["parameters"].push_back(
        {{"name", each.name}, {"axes", each.axes}, {"shape", each.shape}, {"frozen", each.frozen}});
  return line(json);
}

std::string to_json(const toolkit::Status& status, const char* metric) {
  return line(status_json(status, metric));
}

std::string to_json(const toolkit::Outcome& outcome, const char* metric,
                    std::optional<double> first_step_seconds) {
  Json json = status_json(outcome.status, metric);
  if (first_step_seconds) json["first_step_s"] = std::round(*first_step_seconds * 1000) / 1000;
  json["finished"] = !outcome.interrupted;
  return line(json);
}

std::string to_json(const toolkit::Answer& answer, bool n_best) {
  Json json;
  json["source_tokens"] = answer.source_tokens;
  json.update(prediction_json(answer.predictions[0]));
  for (const toolkit::Prediction& prediction : answer.predictions) {
    if (n_best) json["n_best"].push_back(prediction_json(prediction));
  }
  if (answer.cut) json["cut"] = true;
  if (answer.unanswered()) json["unanswered"] = true;
  if (!answer.warning.empty()) json["warning"] = answer.warning;
  return line(json);
}

std::string to_json(const toolkit::PairScore& pair) {
  if (!pair.fault.empty())
    return line({{"log_probability", nullptr}, {"warning", "it has " + pair.fault}});
  return line({{"log_probability", -pair.score.loss}, {"tokens", pair.score.tokens}});
}

std::string to_json(const toolkit::Evaluation& evaluation, frontend::Task task) {
  Json json;
  add_quality(json, evaluation.overall, task);
  json["unscored"] = evaluation.unscored;
  json["unanswered"] = evaluation.unanswered;
  json["cut"] = evaluation.cut;
  if (json.contains("bleu")) json["bleu_tokens"] = text::name(evaluation.bleu_tokens);
  for (const toolkit::LengthBand& band : evaluation.by_source_length) {
    Json part;
    part["shortest"] = band.shortest;
    part["longest"] = band.longest ? Json(*band.longest) : Json();
    add_quality(part, band.quality, task);
    json["by_source_length"].push_back(part);
  }
  return line(json);
}

}  // namespace heed::cli
