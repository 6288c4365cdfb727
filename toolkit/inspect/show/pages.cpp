// Gathers each page's data as JSON, and puts it between the page's files.
#include "toolkit/inspect/show/pages.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "backend/backend.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/decode/evaluation.h"
#include "toolkit/decode/trained_model.h"
#include "toolkit/inspect/costs.h"
#include "toolkit/inspect/diff.h"
#include "toolkit/inspect/remarks.h"
#include "toolkit/inspect/show/attention.h"
#include "toolkit/inspect/show/labels.h"
#include "toolkit/train/history.h"

namespace heed::show {
namespace {

using Json = nlohmann::json;
using namespace toolkit;

std::string page(const std::string& name, const Json& data) {
  std::string html;
  // Odd parts are the names of files. Without a `<`, the data cannot end its element.
  bool named = false;
  for (const std::string& part : text::split(asset(name), '`')) {
    html += !named ? part
            : part == "data"
                ? text::replace_all(data.dump(-1, ' ', false, Json::error_handler_t::replace), "<",
                                    "\\u003c")
                : std::string(asset(part));
    named = !named;
  }
  return html;
}

std::string place(int file, int line) { return std::to_string(file) + ":" + std::to_string(line); }
std::string place(ir::Location where) { return place(where.file, where.line); }

Json stage_json(const Stages& stages, std::size_t i) {
  const Stage& stage = stages[i];
  const ir::Graph& graph = stage.graph();
  const std::vector<ir::TextLine> lines = stage.lines();
  const std::vector<bool> forward = forward_values(stages, stage);
  Json json{{"name", stage.name}, {"regions", Json::array()}};
  for (const auto& [name, summary] : known_stages()) {
    if (name == stage.name) json["summary"] = summary;
  }
  json["edits"] =
      i == 0 ? std::string(lines.size(), ' ') : edit_script(stages[i - 1].lines(), lines);
  json["text"] = ir::print(lines);
  std::vector<int> values;
  values.reserve(lines.size());
  for (const ir::TextLine& line : lines) values.push_back(line.value.value_or(-1));
  json["values"] = values;
  for (ir::Value value = 0; value < graph.size(); ++value) {
    json["nodes"].push_back(Json::array({place(graph[value].where), graph[value].operands,
                                         bool{forward[value]}, graph[value].type.rows.empty()}));
  }
  for (const ir::Region& region : graph.regions) {
    json["regions"].push_back(Json::array({ir::region_name(region.kind),
                                           region.rows.empty() ? "" : ir::print(graph, region.rows),
                                           region.begin, region.end}));
  }
  return json;
}

Json kernels_json(const ir::Plan& plan, const CompileOptions& how) {
  const std::vector<backend::KernelCode> code =
      backend::kernel_code(plan, driver::find_target(how));
  Json kernels = Json::array();
  for (std::size_t i = 0; i < code.size(); ++i) {
    const ir::Kernel kernel =
        i < plan.kernels.size() ? plan.kernels[i] : ir::Kernel{"shared functions"};
    kernels.push_back({{"name", kernel.name},
                       {"begin", kernel.region.begin},
                       {"end", kernel.region.end},
                       {"llvm", code[i].llvm},
                       {"asm", code[i].assembly}});
  }
  return kernels;
}

// Averages runs of steps, so that a long history draws as fast as a short one.
Json curves_json(const std::vector<StepRecord>& steps) {
  constexpr std::int64_t kMostPoints = 300;
  const std::size_t run = ir::ceil_div(std::ssize(steps), kMostPoints);
  Json points = Json::array();
  for (std::size_t first = 0; first < steps.size(); first += run) {
    const auto part = std::span(steps).subspan(first, std::min(run, steps.size() - first));
    double loss = 0;
    double tokens = 0;
    double seconds = 0;
    for (const StepRecord& record : part) {
      loss += record.loss * static_cast<double>(record.tokens);
      tokens += static_cast<double>(record.tokens);
      seconds += record.seconds;
    }
    points.push_back({{"step", part.back().step},
                      {"epoch", part.back().epoch},
                      {"loss", loss / tokens},
                      {"lr", part.back().rate},
                      {"speed", tokens / seconds},
                      {"seconds", seconds}});
  }
  return points;
}

Json samples_json(const Trained& model, const std::vector<text::Record>& records,
                  driver::Engine& engine) {
  TrainedModel trained(model, engine);
  const TranslateOptions options{.watched = drawable_watches(model.run, false)};
  Json samples = Json::array();
  for (const text::Record& record : records) {
    if (record.fields.size() != model.run.codec.fields.size()) continue;
    Query query{record.fields};
    const std::string reference = std::exchange(query.texts[*model.run.codec.target()], {});
    const Answer answer = trained.translator().answer(std::span(&query, 1), options)[0];
    const HeatMaps maps = heat_maps(model.run, query, answer);
    samples.push_back({{"inputs", query.texts},
                       {"reference", reference},
                       {"output", answer.predictions[0].text},
                       {"plot", maps.empty() ? "" : to_svg(maps)}});
  }
  return samples;
}

}  // namespace

std::string ir_page(const frontend::Model& model, frontend::Mode mode, const Stages& stages,
                    const CompileOptions& how) {
  const ir::Plan& plan = stages.back().program;
  Json data{{"name", model.interface().name},
            {"mode", mode == frontend::Mode::Train   ? "training"
                     : mode == frontend::Mode::Score ? "scoring"
                                                     : "decoding"},
            {"parameters", driver::parameter_count(model.interface().parameters)},
            {"paths", plan.graph.files},
            {"files", source_lines(model, plan.graph)},
            {"remarks", Json::array()},
            {"kernels", kernels_json(plan, how)}};
  for (std::size_t i = 0; i < stages.size(); ++i) data["stages"].push_back(stage_json(stages, i));
  for (const RemarkGroup& group : gather_remarks(stages, model.loops(mode))) {
    const passes::Remark& remark = group.remark;
    data["remarks"].push_back({{"place", place(remark.where)},
                               {"verdict", remark.verdict()},
                               {"applied", remark.applied},
                               {"subject", group.subject_list()},
                               {"message", remark.message},
                               {"advice", remark.advice}});
  }
  const Costs costs = planned_costs(plan, model.interface(), {});
  for (const auto& [line, cost] : costs.lines)
    data["shares"][place(line.first, line.second)] = cost.operations / costs.operations;
  return page("ir.html", data);
}

std::string report_page(const std::string& folder, const text::Source& test, std::size_t samples,
                        driver::Engine& engine,
                        const std::function<void(const std::string&)>& warn) {
  const Run run = load_run(folder);
  const History history = read_history(folder);
  const bool saved = exists(io::Path(folder) / kModelFile);
  Json data{{"name", run.interface().name},
            {"folder", folder},
            {"parameters", driver::parameter_count(run.interface().parameters)},
            {"metric", history.metric},
            {"perplexity", run.codec.target().has_value()},
            {"saved", saved},
            {"points", curves_json(history.steps)},
            {"validations", Json::array()},
            {"samples", Json::array()}};
  for (const ValidationRecord& record : history.validations) {
    data["validations"].push_back({{"step", record.step},
                                   {"loss", record.validation.loss},
                                   {"metric", record.validation.metric},
                                   {"best", record.best}});
  }
  std::vector<text::Record> records;
  if (!test.paths.empty()) records = read_test_set(test, run, text::Blanks::Skip).records;
  try {
    if (test.paths.empty() && samples > 0)
      records = read_samples(folder, history, run.codec.fields);
  } catch (const UserError& error) {
    warn(std::string(error.what()) + ", so there are no samples; --test names text for them");
  }
  records.resize(std::min(records.size(), samples));
  if (saved && predicts(run) && !records.empty())
    data["samples"] = samples_json(load_trained(folder), records, engine);
  return page("report.html", data);
}

}  // namespace heed::show
