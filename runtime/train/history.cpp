// Writes and reads a run's history. Each record is one write, so only the last can be torn.
#include "runtime/train/history.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

namespace heed::runtime {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kSamples = 6;

std::string line_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string line_of(const StepRecord& r) {
  return line_of(Json{{"step", r.step},
                      {"epoch", r.epoch},
                      {"loss", r.loss},
                      {"tokens", r.tokens},
                      {"lr", r.rate},
                      {"seconds", r.seconds}});
}

std::string line_of(const ValidationRecord& r) {
  return line_of(Json{{"step", r.step},
                      {"valid_loss", r.validation.loss},
                      {"valid_metric", r.validation.metric},
                      {"best", r.best},
                      {"closing", r.closing}});
}

// JSON writes a number that is not finite as null.
double number(const Json& json) { return json.is_null() ? std::nan("") : json.get<double>(); }

bool add_record(const std::string& line, History& history) try {
  const Json json = Json::parse(line);
  if (json.contains("samples")) {
    history.metric = json.at("metric");
    for (const Json& fields : json.at("samples"))
      fields.get_to(history.samples.emplace_back().fields);
  } else if (json.contains("valid_loss")) {
    history.validations.push_back({json.at("step"),
                                   {number(json.at("valid_loss")), number(json.at("valid_metric"))},
                                   json.at("best"),
                                   json.at("closing")});
  } else {
    history.steps.push_back({json.at("step"), json.at("epoch"), number(json.at("loss")),
                             json.at("tokens"), json.at("lr"), json.at("seconds")});
  }
  return true;
} catch (const Json::exception&) {
  return false;
}

}  // namespace

History read_history(const io::Path& folder) {
  History history;
  std::ifstream file(folder / kHistoryFile);
  for (std::string line; std::getline(file, line);) add_record(line, history);
  return history;
}

HistoryWriter::HistoryWriter(const io::Path& folder, std::int64_t steps, Metric metric,
                             const std::vector<text::Record>& valid, Note note)
    : path_(folder / kHistoryFile), note_(std::move(note)) {
  constexpr std::array kMetrics{"", "BLEU", "chrF", "Exact match"};
  Json samples = Json::array();
  const std::size_t count = std::min(kSamples, valid.size());
  for (std::size_t i = 0; i < count; ++i) samples.push_back(valid[i * valid.size() / count].fields);
  std::string kept =
      line_of(Json{{"metric", kMetrics[static_cast<int>(metric)]}, {"samples", samples}});

  std::ifstream old(path_);
  for (std::string line; std::getline(old, line);) {
    History one;
    add_record(line, one);
    const auto stands = [&](const ValidationRecord& r) { return r.step <= steps && !r.closing; };
    if ((!one.steps.empty() && one.steps[0].step <= steps) ||
        std::ranges::any_of(one.validations, stands))
      kept += line + "\n";
  }
  io::write_file(path_, kept);
  file_.open(path_, std::ios::app);
}

void HistoryWriter::add(const StepRecord& record) { append(line_of(record)); }
void HistoryWriter::add(const ValidationRecord& record) { append(line_of(record)); }

void HistoryWriter::append(const std::string& line) {
  if (file_ && !(file_ << line << std::flush))
    note_.warn("cannot write " + path_.string() + ", so it ends here");
}

void HistoryWriter::sync() const {
  const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fdatasync(descriptor);
  close(descriptor);
}

}  // namespace heed::runtime
