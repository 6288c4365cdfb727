// Writes and reads a run's history. Each record is one write, so only the last can be torn.
#include "toolkit/train/history.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

namespace heed::toolkit {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kSamples = 6;
constexpr std::array kChoices{std::pair{"header", &text::Source::header},
                              std::pair{"quotes", &text::Source::quotes},
                              std::pair{"decimal_comma", &text::Source::decimal_comma}};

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
                      {"best", r.best}});
}

std::string checksum(const std::vector<text::Record>& records) {
  io::Checksum sum;
  for (const text::Record& record : records) {
    for (const std::string& field : record.fields) sum.add(field);
  }
  return sum.text();
}

// Says where the samples are, and how their files are read.
Json places_json(const TrainingData& data, const io::Path& folder) {
  const text::Source& source = data.valid_source;
  Json json{{"columns", source.columns},
            {"delimiter", source.delimiter == 0 ? "" : std::string(1, source.delimiter)},
            {"format", text::kFormatNames[static_cast<int>(*source.format)]},
            {"encoding", source.encoding},
            {"titles", source.titles}};
  for (const auto& [key, member] : kChoices) {
    if (source.*member) json[key] = *(source.*member);
  }
  std::error_code ignored;
  for (const io::Path path : source.paths)
    json["files"].push_back(proximate(absolute(path), absolute(folder), ignored).string());
  std::vector<text::Record> samples;
  const std::size_t count = std::min(kSamples, data.valid.size());
  for (std::size_t i = 0; i < count; ++i) {
    samples.push_back(data.valid[i * data.valid.size() / count]);
    json["lines"].push_back(samples.back().line);
  }
  json["checksum"] = checksum(samples);
  return json;
}

SamplePlaces parse_places(const Json& json) {
  SamplePlaces places{
      {json.at("files"), json.at("columns")}, json.at("lines"), json.at("checksum")};
  text::Source& source = places.source;
  source.delimiter = json.at("delimiter").get<std::string>()[0];
  for (std::size_t i = 0; i < text::kFormatNames.size(); ++i) {
    if (json.at("format") == text::kFormatNames[i]) source.format = static_cast<text::Format>(i);
  }
  source.encoding = json.at("encoding");
  json.at("titles").get_to(source.titles);
  for (const auto& [key, member] : kChoices) {
    if (json.contains(key)) source.*member = json[key].get<bool>();
  }
  return places;
}

// JSON writes a number that is not finite as null.
double number(const Json& json) { return json.is_null() ? std::nan("") : json.get<double>(); }

bool add_record(const std::string& line, History& history) try {
  const Json json = Json::parse(line);
  if (json.contains("metric")) {
    history.metric = json.at("metric");
    if (json.contains("lines")) history.places = parse_places(json);
    for (const Json& fields : json.value("samples", Json::array()))
      fields.get_to(history.samples.emplace_back().fields);
  } else if (json.contains("valid_loss")) {
    history.validations.push_back({json.at("step"),
                                   {number(json.at("valid_loss")), number(json.at("valid_metric"))},
                                   json.at("best")});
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

std::vector<text::Record> read_samples(const io::Path& folder, const History& history,
                                       const Fields& fields) {
  auto [source, lines, sum] = history.places;
  if (lines.empty()) return history.samples;
  for (std::string& path : source.paths) path = weakly_canonical(folder / path);
  std::vector<text::Record> samples;
  text::RecordReader(source, text_inputs(fields)).for_each([&](const text::Record& record) {
    if (std::ranges::count(history.places.lines, record.line) != 0) samples.push_back(record);
  });
  if (checksum(samples) != sum) throw UserError(source.paths[0] + " has changed since training");
  return samples;
}

HistoryWriter::HistoryWriter(const TrainOptions& options, std::int64_t steps,
                             const TrainingData& data, Note note)
    : path_(io::Path(options.out) / kHistoryFile), note_(std::move(note)) {
  constexpr std::array kMetrics{"", "BLEU", "chrF", "Exact match"};
  // A report shows samples only of a model that predicts from an input.
  const bool has_samples = !data.valid.empty() && data.valid[0].fields.size() > 1;
  Json first = has_samples ? places_json(data, options.out) : Json::object();
  first["metric"] = kMetrics[static_cast<int>(options.metric)];
  waiting_ = line_of(first);

  std::ifstream old(path_);
  for (std::string line; steps > 0 && std::getline(old, line);) {
    History one;
    add_record(line, one);
    const auto stands = [&](const auto& record) { return record.step <= steps; };
    if (std::ranges::any_of(one.steps, stands) || std::ranges::any_of(one.validations, stands))
      waiting_ += line + "\n";
  }
}

void HistoryWriter::open() {
  io::write_file(path_, std::exchange(waiting_, {}), io::Links::Replace);
  file_.open(path_, std::ios::app);
}

void HistoryWriter::add(const StepRecord& record) { append(line_of(record)); }
void HistoryWriter::add(const ValidationRecord& record) { append(line_of(record)); }

void HistoryWriter::append(const std::string& line) {
  if (!file_.is_open()) waiting_ += line;
  if (file_.is_open() && file_ && !(file_ << line << std::flush))
    note_.warn("cannot write " + path_.string() + ", so it ends here");
}

void HistoryWriter::sync() const {
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fdatasync(descriptor);
  close(descriptor);
}

}  // namespace heed::toolkit
