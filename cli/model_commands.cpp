// The commands that use a trained model: translate, predict, score, eval and report.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "runtime/infer/translator.h"
#include "runtime/show/attention.h"
#include "runtime/show/labels.h"
#include "runtime/show/pages.h"

namespace heed::cli {
namespace {

using Strings = std::vector<std::string>;

// Batches are made of similar lengths, so several are read at once.
constexpr std::int64_t kBatchesAhead = 16;
constexpr std::int64_t kMostPlotted = 20;

// Hands over the lines of stdin in groups, with the first one's number. It never waits for a line
// while it holds another, so a person or a program can take turns with it.
void for_each_group(std::int64_t batch,
                    const std::function<void(const Strings&, std::int64_t)>& visit) {
  text::LineReader lines(STDIN_FILENO, "stdin", warn);
  Strings group;
  const auto hand_over = [&] {
    if (!group.empty()) visit(group, lines.number() - std::ssize(group) + 1);
    group.clear();
    flush();
  };
  while (auto line = lines.next()) {
    group.push_back(std::move(*line));
    if (std::ssize(group) == batch * kBatchesAhead || !lines.ready()) hand_over();
  }
  hand_over();
}

Strings plotted(const runtime::Run& run, const Arguments& arguments) {
  if (arguments.plot != "-" && !arguments.plot.ends_with(".svg"))
    throw UserError("--plot takes a file that ends in .svg, or - for the terminal");
  return show::watches_to_draw(run, arguments.watched);
}

runtime::Translator load(const Arguments& arguments) {
  return {arguments.folders, arguments.machine.threads, arguments.compile_options(),
          arguments.profile};
}

// With several, each is followed by its score, and tabs separate them all.
std::string answer_text(const runtime::Answer& answer, bool n_best) {
  if (!n_best || !answer.computed) return answer.predictions[0].text;
  Strings parts;
  for (const runtime::Prediction& prediction : answer.predictions) {
    parts.push_back(fmt::format("{}\t{:.4f}", prediction.text, prediction.score));
  }
  return fmt::to_string(fmt::join(parts, "\t"));
}

std::string evaluation_text(const runtime::Evaluation& evaluation, frontend::Task task) {
  std::vector<Strings> rows{{"source length", "lines"}};
  for (const auto& figure : runtime::figures(evaluation.overall, task))
    rows[0].push_back(figure.first);
  const auto add_row = [&](const std::string& name, const runtime::Quality& quality) {
    Strings& row = rows.emplace_back(Strings{name, fmt::to_string(quality.lines)});
    for (const auto& figure : runtime::figures(quality, task))
      row.push_back(fmt::format("{:.2f}", figure.second));
  };
  add_row("all", evaluation.overall);
  for (const runtime::LengthBand& band : evaluation.by_source_length) {
    add_row(band.longest ? fmt::format("{}-{}", band.shortest, *band.longest)
                         : fmt::format("{}+", band.shortest),
            band.quality);
  }
  return table(rows, 1);
}

}  // namespace

int translate(const Arguments& arguments) {
  if (arguments.json && arguments.plot == "-")
    throw UserError("--plot - would draw among the JSON lines; give it a file");
  const bool json = arguments.json || (!arguments.watched.empty() && arguments.plot.empty());
  const bool n_best = arguments.predict.search.n_best > 1;
  std::optional<text::LineReader> prefixes;
  if (!arguments.prefix_file.empty()) prefixes.emplace(arguments.prefix_file);
  runtime::Translator translator = load(arguments);
  const runtime::Run& run = translator.run();
  runtime::TranslateOptions options{
      .predict = arguments.predict,
      .prefix = arguments.prefix,
      .watched = arguments.plot.empty() ? arguments.watched : plotted(run, arguments)};
  options.watch_all = json && options.watched.empty();
  // Compiles, and refuses what does not suit the model, before it waits for input.
  translator.translate({}, options);
  show::HeatMaps maps;

  for_each_group(arguments.predict.batch, [&](const Strings& lines, std::int64_t first) {
    options.first_line = first;
    options.prefixes.clear();
    while (prefixes && options.prefixes.size() < lines.size()) {
      const auto prefix = prefixes->next();
      if (!prefix) {
        throw UserError(fmt::format("{} has {} lines, and stdin has more", prefixes->name(),
                                    prefixes->number()));
      }
      options.prefixes.push_back(*prefix);
    }
    const runtime::Translation translation = translator.translate(lines, options);
    auto query = translation.queries.begin();
    for (const runtime::Answer& answer : translation.answers) {
      if (!answer.warning.empty()) warn(fmt::format("stdin:{}: {}", first, answer.warning));
      const std::string text = json ? to_json(answer, n_best) : answer_text(answer, n_best);
      if (arguments.plot == "-") {
        result(show::printable(text) + "\n" +
               show::to_terminal(show::heat_maps(run, *query, answer), terminal_width(),
                                 arguments.coloured()));
      } else {
        result(text);
      }
      if (arguments.plot.size() > 1 && first <= kMostPlotted)
        std::ranges::move(show::heat_maps(run, *query, answer), std::back_inserter(maps));
      if (arguments.plot.size() > 1 && first == kMostPlotted + 1)
        warn(fmt::format("the plot has only the first {} lines", kMostPlotted));
      ++first;
      ++query;
    }
  });
  if (arguments.plot.size() > 1) io::write_file(arguments.plot, show::to_svg(maps));
  note_profile(translator.profile());
  return 0;
}

int score(const Arguments& arguments) {
  runtime::Translator translator = load(arguments);
  translator.score({});
  const auto print = [&](const std::vector<text::Record>& records, const std::string& name) {
    const auto scores = translator.score(records, {arguments.predict.batch});
    for (std::size_t i = 0; i < scores.size(); ++i) {
      const runtime::PairScore& pair = scores[i];
      if (!pair.fault.empty())
        warn(fmt::format("{}:{}: it has {}, so no score", name, records[i].line, pair.fault));
      result(arguments.json       ? to_json(pair)
             : pair.fault.empty() ? fmt::format("{:.6f}", -pair.score.loss)
                                  : "");
    }
  };
  if (!arguments.test.paths.empty()) {
    print(runtime::read_records(arguments.test, translator.run(), text::Blanks::Keep),
          arguments.test.paths[0]);
    note_profile(translator.profile());
    return 0;
  }
  for_each_group(arguments.predict.batch, [&](const Strings& lines, std::int64_t number) {
    std::vector<text::Record> records;
    for (const std::string& line : lines) {
      records.push_back(text::parse_record(line, translator.run().codec.fields.size()));
      records.back().line = number++;
    }
    print(records, "stdin");
  });
  note_profile(translator.profile());
  return 0;
}

int eval(const Arguments& arguments) {
  runtime::Translator translator = load(arguments);
  const runtime::Run& run = translator.run();
  const std::vector<text::Record> records =
      runtime::read_records(arguments.test, run, text::Blanks::Skip);
  const runtime::Evaluation evaluation =
      translator.evaluate(records, arguments.predict, arguments.bleu_tokens);
  if (evaluation.unscored > 0) {
    warn(fmt::format("perplexity leaves out {} of the lines; `heed score` says which and why",
                     evaluation.unscored));
  }
  const frontend::Task task = run.interface().task;
  result(arguments.json ? to_json(evaluation, task) : evaluation_text(evaluation, task));
  if (!arguments.out.empty()) {
    // Beside line-aligned files, a blank line keeps its place.
    Strings lines;
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (arguments.test.paths.size() > 1) lines.resize(records[i].line - 1);
      if (i < evaluation.outputs.size()) lines.push_back(evaluation.outputs[i]);
    }
    io::write_file(arguments.out, fmt::format("{}\n", fmt::join(lines, "\n")));
  }
  note_profile(translator.profile());
  return 0;
}

int report(const Arguments& arguments) {
  const std::string& folder = arguments.folders[0];
  const io::Path path =
      arguments.out.empty() ? io::Path(folder) / "report.html" : io::Path(arguments.out);
  runtime::Engine engine(arguments.machine.threads, arguments.compile_options());
  if (io::Path(path).extension() != ".html") throw UserError("a report's file must end in .html");
  io::write_file(path, show::report_page(folder, arguments.test, arguments.samples, engine));
  result(show::printable(path.string()));
  return 0;
}

}  // namespace heed::cli
