// The commands that use a trained model: translate, predict, score, eval and report.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <utility>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/decode/trained_model.h"
#include "toolkit/inspect/show/attention.h"
#include "toolkit/inspect/show/labels.h"
#include "toolkit/inspect/show/pages.h"

namespace heed::cli {
namespace {

using Strings = std::vector<std::string>;

// Batches are made of similar lengths, so several are read at once.
constexpr std::int64_t kBatchesAhead = 16;
constexpr std::int64_t kMostPlotted = 20;
constexpr std::int64_t kMostListed = 10;  // Of eval's warnings.

std::string as_typed(const std::string& line, const Arguments& arguments) {
  return arguments.unescape ? text::replace_all(line, "\\n", "\n") : line;
}

// The exit code.
int sum_up(std::int64_t unanswered, const char* lacking = "answer") {
  if (unanswered == 0) return 0;
  flush();
  note(fmt::format("error: {} of the lines got no {}", unanswered, lacking));
  return 2;
}

std::vector<text::Record> read_test(const Arguments& arguments, const toolkit::Run& run,
                                    text::Blanks blanks, bool references) {
  toolkit::TestSet test = toolkit::read_test_set(arguments.test, run, blanks, references);
  for (const text::Notice& notice : test.notes) note(notice.text);
  return std::move(test.records);
}

// Hands over the lines of stdin in groups, with the first one's number. It never waits for a line
// while it holds another, so a person or a program can take turns with it.
void for_each_group(const Arguments& arguments,
                    const std::function<void(const Strings&, std::int64_t)>& visit) {
  text::LineReader lines(STDIN_FILENO, "stdin", arguments.test.encoding);
  const std::int64_t most = arguments.predict.batch * kBatchesAhead;
  Strings group;
  const auto hand_over = [&] {
    if (!group.empty()) visit(group, lines.number() - std::ssize(group) + 1);
    group.clear();
    flush();
  };
  while (auto line = lines.next()) {
    group.push_back(as_typed(*line, arguments));
    if (std::ssize(group) == most || !lines.ready()) hand_over();
  }
  hand_over();
}

Strings plotted(const toolkit::Run& run, const Arguments& arguments) {
  if (arguments.plot != "-" && !arguments.plot.ends_with(".svg"))
    throw UserError("--plot takes a file that ends in .svg, or - for the terminal");
  return show::watches_to_draw(run, arguments.watched);
}

toolkit::TrainedModel load(const Arguments& arguments) {
  return {arguments.folders, arguments.machine, arguments.profile};
}

// With several, each is followed by its score, and tabs separate them all.
std::string answer_text(const toolkit::Answer& answer, bool n_best) {
  if (!n_best || !answer.computed) return text::on_one_line(answer.predictions[0].text);
  Strings parts;
  for (const toolkit::Prediction& prediction : answer.predictions) {
    const std::string text = text::replace_all(text::on_one_line(prediction.text), "\t", "\\t");
    parts.push_back(fmt::format("{}\t{:.4f}", text, prediction.score));
  }
  return fmt::to_string(fmt::join(parts, "\t"));
}

std::string evaluation_text(const toolkit::Evaluation& evaluation, frontend::Task task) {
  std::vector<Strings> rows{{"source length", "lines"}};
  for (const auto& figure : toolkit::figures(evaluation.overall, task))
    rows[0].push_back(figure.first);
  const auto add_row = [&](const std::string& name, const toolkit::Quality& quality) {
    Strings& row = rows.emplace_back(Strings{name, fmt::to_string(quality.lines)});
    for (const auto& figure : toolkit::figures(quality, task))
      row.push_back(std::isnan(figure.second) && quality.score.tokens == 0
                        ? "-"
                        : fmt::format("{:.2f}", figure.second));
  };
  add_row("all", evaluation.overall);
  for (const toolkit::LengthBand& band : evaluation.by_source_length) {
    add_row(band.longest ? fmt::format("{}-{}", band.shortest, *band.longest)
                         : fmt::format("{}+", band.shortest),
            band.quality);
  }
  std::string text = table(rows, 1);
  if (task == frontend::Task::Generate && !evaluation.outputs.empty())
    text += fmt::format("BLEU's tokeniser is {}\n", text::name(evaluation.bleu_tokens));
  if (evaluation.unanswered + evaluation.cut > 0)
    text += fmt::format("unanswered: {}; cut: {}\n", evaluation.unanswered, evaluation.cut);
  return text;
}

void warn_of_lines(const toolkit::Evaluation& evaluation, std::span<const text::Record> records,
                   const std::string& file) {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < evaluation.warnings.size(); ++i) {
    if (!evaluation.warnings[i].empty() && ++count <= kMostListed)
      warn(fmt::format("{}:{}: {}", file, records[i].line, evaluation.warnings[i]));
  }
  if (count > kMostListed) warn(fmt::format("and {} more such lines", count - kMostListed));
  if (evaluation.unscored == 0) return;
  warn(fmt::format("perplexity leaves out {} of the lines; `heed score` says which and why",
                   evaluation.unscored));
}

}  // namespace

int translate(const Arguments& arguments) {
  if (arguments.json && arguments.plot == "-")
    throw UserError("--plot - would draw among the JSON lines; give it a file");
  const bool json = arguments.json || (!arguments.watched.empty() && arguments.plot.empty());
  const bool n_best = arguments.predict.search.n_best > 1;
  std::optional<text::LineReader> prefixes;
  if (!arguments.prefix_file.empty())
    prefixes.emplace(text::File(arguments.prefix_file), arguments.test.encoding);
  toolkit::TrainedModel model = load(arguments);
  const toolkit::Run& run = model.run();
  toolkit::TranslateOptions options{
      .predict = arguments.predict,
      .prefix = as_typed(arguments.prefix, arguments),
      .watched = arguments.plot.empty() ? arguments.watched : plotted(run, arguments)};
  options.watch_all = json && options.watched.empty();
  // Compiles, and refuses what does not suit the model, before it waits for input.
  model.translate({}, options);
  show::HeatMaps maps;
  std::int64_t unanswered = 0;

  for_each_group(arguments, [&](const Strings& lines, std::int64_t first) {
    options.first_line = first;
    options.prefixes.clear();
    while (prefixes && options.prefixes.size() < lines.size()) {
      const auto prefix = prefixes->next();
      if (!prefix) {
        throw UserError(fmt::format("{} has {} lines, and stdin has more", prefixes->name(),
                                    prefixes->number()));
      }
      options.prefixes.push_back(as_typed(*prefix, arguments));
    }
    const toolkit::Translation translation = model.translate(lines, options);
    auto query = translation.queries.begin();
    for (const toolkit::Answer& answer : translation.answers) {
      if (!answer.warning.empty()) {
        const bool misread = !text::is_text(lines[first - options.first_line]);
        warn(fmt::format("stdin:{}: {}{}", first, answer.warning,
                         misread ? "; see --encoding" : ""));
      }
      unanswered += answer.unanswered() ? 1 : 0;
      const std::string text = json ? to_json(answer, n_best) : answer_text(answer, n_best);
      if (arguments.plot == "-") {
        styled(show::printable(text) + "\n" +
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
  note_profile(model.profile());
  return sum_up(unanswered);
}

int score(const Arguments& arguments) {
  toolkit::TrainedModel model = load(arguments);
  model.score({});
  std::int64_t unscored = 0;
  const auto print = [&](const std::vector<text::Record>& records, const std::string& name) {
    const auto scores = model.score(records, {arguments.predict.batch});
    for (std::size_t i = 0; i < scores.size(); ++i) {
      const toolkit::PairScore& pair = scores[i];
      if (!pair.fault.empty()) {
        warn(fmt::format("{}:{}: it has {}, so no score", name, records[i].line, pair.fault));
        if (pair.fault != text::kEmptySide ||
            !std::ranges::all_of(records[i].fields, text::is_blank))
          ++unscored;
      }
      result(arguments.json       ? to_json(pair)
             : pair.fault.empty() ? fmt::format("{:.6f}", -pair.score.loss)
                                  : "");
    }
  };
  if (!arguments.test.paths.empty()) {
    print(read_test(arguments, model.run(), text::Blanks::Keep, false), arguments.test.paths[0]);
    note_profile(model.profile());
    return sum_up(unscored, "score");
  }
  for_each_group(arguments, [&](const Strings& lines, std::int64_t number) {
    std::vector<text::Record> records;
    for (const std::string& line : lines) {
      records.push_back(text::parse_record(line, model.run().codec.fields.size()));
      records.back().line = number++;
      if (records.back().fault.empty() && !text::is_text(line))
        records.back().fault = "bytes that are not valid UTF-8 text (--encoding)";
    }
    print(records, "stdin");
  });
  note_profile(model.profile());
  return sum_up(unscored, "score");
}

int eval(const Arguments& arguments) {
  toolkit::TrainedModel model = load(arguments);
  const toolkit::Run& run = model.run();
  const std::vector<text::Record> records = read_test(arguments, run, text::Blanks::Skip, true);
  const toolkit::Evaluation evaluation =
      model.evaluate(records, {arguments.predict.batch}, arguments.predict, arguments.bleu_tokens);
  warn_of_lines(evaluation, records, arguments.test.paths[0]);
  const frontend::Task task = run.interface().task;
  result(arguments.json ? to_json(evaluation, task) : evaluation_text(evaluation, task));
  if (!arguments.out.empty()) {
    // Beside line-aligned files, a blank line keeps its place.
    Strings lines;
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (arguments.test.paths.size() > 1) lines.resize(records[i].line - 1);
      if (i < evaluation.outputs.size()) lines.push_back(text::on_one_line(evaluation.outputs[i]));
    }
    const std::string text = fmt::format("{}\n", fmt::join(lines, "\n"));
    const bool terminal = std::filesystem::is_character_file(arguments.out);
    io::write_file(arguments.out, terminal ? show::printable_lines(text) : text);
  }
  note_profile(model.profile());
  return sum_up(evaluation.unanswered);
}

int report(const Arguments& arguments) {
  const std::string& folder = arguments.folders[0];
  // The page holds sentences of the corpus, and the folder is what people share.
  io::Path beside = (io::Path(folder) / "").lexically_normal().parent_path();
  if (beside.empty() || beside.filename() == "." || beside.filename() == "..")
    beside = std::filesystem::canonical(folder);
  const io::Path path = arguments.out.empty() ? beside.string() + "-report.html" : arguments.out;
  driver::Engine engine(arguments.machine);
  if (io::Path(path).extension() != ".html") throw UserError("a report's file must end in .html");
  io::write_file(path, show::report_page(folder, arguments.test, arguments.samples, engine, warn));
  result(show::printable(path.string()));
  return 0;
}

}  // namespace heed::cli
