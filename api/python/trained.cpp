// A trained run: translating, scoring and evaluating, and its weights.

#include "api/python/bindings.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/decode/trained_model.h"
#include "toolkit/flags/tables.h"
#include "toolkit/inspect/show/attention.h"

namespace heed::python {
namespace {

using toolkit::TrainedModel;
using toolkit::Translation;

void load(TrainedModel* self, const Strings& folders, const Options& options) {
  const CompileOptions machine = machine_of(options);
  new (self) TrainedModel(folders, machine);
}

const toolkit::Trained& only_model(const TrainedModel& self) {
  if (self.models().size() > 1)
    throw UserError("an ensemble has no one set of weights; load one of its folders");
  return self.models()[0];
}

void load_with(TrainedModel* self, const TrainedModel& other, const Weights& weights,
               const Options& options) {
  const CompileOptions machine = machine_of(options);
  std::vector<toolkit::Trained> models;
  models.push_back({only_model(other).run, weights.fork().store});
  new (self) TrainedModel(std::move(models), machine);
}

void save(const TrainedModel& self, const io::Path& folder, bool overwrite) {
  const toolkit::Trained& model = only_model(self);
  const io::FolderLock lock(folder);
  if (!overwrite && toolkit::holds_model(folder)) {
    throw UserError(fmt::format("{} holds a trained model already; replace it with --overwrite",
                                folder.string()));
  }
  toolkit::save_run(folder, model.run, &model.weights->parameters());
}

Translation translate(TrainedModel& self, const Strings& lines, const Strings& prefixes,
                      const std::optional<Strings>& watched, const Options& given) {
  toolkit::TranslateOptions options{.prefixes = prefixes,
                                    .watched = watched.value_or(Strings{}),
                                    .watch_all = !watched,
                                    .poll = SignalPoll()};
  flags::Flags table;
  flags::batch_flag(table, options.predict);
  flags::n_best_flag(table, options.predict);
  flags::beam_flags(table, options.predict);
  flags::sampling_flags(table, options.predict);
  table.apply(to_settings(given));
  return self.translate(lines, options);
}

// An array, or a list with one for each step.
nb::object to_python(const toolkit::Watched& watched) {
  if (!watched.stepped) return copy_to_numpy(watched.arrays[0]);
  nb::list steps;
  for (const runtime::Tensor& array : watched.arrays) steps.append(copy_to_numpy(array));
  return steps;
}

nb::list answers(const Translation& self) {
  nb::list all;
  for (const toolkit::Answer& answer : self.answers) {
    nb::list predictions;
    for (const toolkit::Prediction& each : answer.predictions) {
      nb::dict watched;
      for (const auto& [name, values] : each.watched) watched[name.c_str()] = to_python(values);
      predictions.append(
          nb::make_tuple(each.text, each.tokens, each.log_probability, each.score, watched));
    }
    all.append(nb::make_tuple(predictions, answer.source_tokens, answer.warning, answer.cut,
                              answer.unanswered()));
  }
  return all;
}

std::vector<std::pair<std::string, std::string>> texts(const Translation& self) {
  std::vector<std::pair<std::string, std::string>> all;
  all.reserve(self.answers.size());
  for (const toolkit::Answer& answer : self.answers)
    all.emplace_back(answer.predictions[0].text, answer.warning);
  return all;
}

std::string draw(const TrainedModel& self, const Translation& translation) {
  show::HeatMaps maps;
  for (std::size_t i = 0; i < translation.answers.size(); ++i) {
    std::ranges::move(show::heat_maps(self.run(), translation.queries[i], translation.answers[i]),
                      std::back_inserter(maps));
  }
  return show::to_svg(maps);
}

std::vector<text::Record> records_of(const TrainedModel& self, const Strings& lines) {
  std::vector<text::Record> records;
  for (const std::string& line : lines)
    records.push_back(text::parse_record(line, self.run().codec.fields.size()));
  return records;
}

std::vector<std::pair<double, std::string>> score(TrainedModel& self, const Strings& lines) {
  std::vector<std::pair<double, std::string>> scores;
  for (const toolkit::PairScore& each : self.score(records_of(self, lines), {}, SignalPoll()))
    scores.emplace_back(-each.score.loss, each.fault);
  return scores;
}

// Returns the figures, what to warn of, and BLEU's tokeniser.
std::tuple<std::vector<std::pair<std::string, double>>, Strings, std::string> evaluate(
    TrainedModel& self, const Options& given) {
  text::Source test;
  toolkit::PredictOptions options;
  std::optional<text::BleuTokens> tokens;
  flags::Flags table;
  table.files("--test", test.paths, "");
  flags::table_flags(table, test);
  flags::bleu_flag(table, tokens);
  flags::batch_flag(table, options);
  flags::beam_flags(table, options);
  table.apply(to_settings(given));
  const auto [records, notes] = toolkit::read_test_set(test, self.run(), text::Blanks::Skip, true);
  const toolkit::Evaluation evaluation =
      self.evaluate(records, {options.batch}, options, tokens, SignalPoll());
  auto figures = toolkit::figures(evaluation.overall, self.run().interface().task);
  figures.emplace_back("unscored", evaluation.unscored);
  figures.emplace_back("unanswered", evaluation.unanswered);
  figures.emplace_back("cut", evaluation.cut);
  Strings warnings;
  for (const text::Notice& notice : notes) {
    if (notice.warning) warnings.push_back(notice.text);
  }
  return {figures, warnings, text::name(evaluation.bleu_tokens)};
}

// For each input its ids or, for floats, their bits. The target may be empty, and then has none.
toolkit::Example encode(const TrainedModel& self, const std::string& line) {
  const toolkit::Codec& codec = self.run().codec;
  const text::Record record = records_of(self, {line})[0];
  toolkit::Encoded encoded = codec.encode(record.fields);
  for (std::size_t i = 0; i < codec.fields.size(); ++i) {
    if (text::is_blank(record.fields[i]) && i != codec.target()) encoded.fault = record.fault;
  }
  if (!encoded.fault.empty()) throw UserError("the example has " + encoded.fault);
  return encoded.example;
}

std::map<std::string, Strings> vocabularies(const TrainedModel& self) {
  std::map<std::string, Strings> all;
  for (const auto& [name, tokeniser] : self.run().codec.tokenisers) all[name] = tokeniser.tokens();
  return all;
}

}  // namespace

void bind_trained(nb::module_& module) {
  const nb::call_guard<ReleasedGil> released;
  nb::class_<Translation>(module, "Translation").def("answers", answers).def("texts", texts);
  nb::class_<TrainedModel>(module, "TrainedModel")
      .def("__init__", load, released)
      .def("__init__", load_with, released)
      .def("spec",
           [](const TrainedModel& self) { return Checked{self.run().spec, self.run().model}; })
      .def("weights",
           [](const TrainedModel& self) {
             return Weights{self.run().interface().parameters, only_model(self).weights}.fork();
           })
      .def(
          "save",
          [](const TrainedModel& self, const std::string& folder, bool overwrite) {
            save(self, folder, overwrite);
          },
          released)
      .def("translate", translate, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), released)
      .def("watches_to_draw",
           [](const TrainedModel& self, const Strings& wanted) {
             return show::watches_to_draw(self.run(), wanted);
           })
      .def("draw", draw, released)
      .def("score", score, released)
      .def("evaluate", evaluate, released)
      .def("encode", encode)
      .def("vocabularies", vocabularies);
}

}  // namespace heed::python
