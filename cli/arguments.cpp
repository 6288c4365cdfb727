// Splits the command line into a command and its settings. It is the one file that builds CLI11,
// which is slow.
#include "cli/arguments.h"

#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/output.h"
#include "cli/protect.h"
#include "frontend/shipped.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/flags/config.h"

namespace heed::cli {
namespace {

using flags::Flag;
using flags::Strings;

// CLI11 reads a word in brackets as a list, and cannot be told not to. So a word that ends in a
// bracket carries a mark through it.
constexpr const char* kMarkedBracket = "]\x01";

std::string unmarked(const std::string& text) {
  return text::replace_all(text, kMarkedBracket, "]");
}

// Last first, as CLI11 takes them.
Strings marked_words(int argc, const char* const* argv) {
  Strings words;
  for (int i = argc - 1; i > 0; --i) {
    std::string& word = words.emplace_back(argv[i]);
    if (word.ends_with(']')) word.replace(word.size() - 1, 1, kMarkedBracket);
  }
  return words;
}

CLI::Option* add_option(CLI::App& command, const Flag& flag, flags::Settings& given) {
  const std::string names = fmt::to_string(fmt::join(flag.names, ","));
  const auto all = [&](Strings texts) {
    std::ranges::transform(texts, texts.begin(), unmarked);
    given.push_back({flag.name(), std::move(texts)});
  };
  const auto one = [all](const std::string& text) { all({text}); };
  if (flag.kind == Flag::Kind::Switch) {
    const auto count = [one](std::int64_t times) { one(times > 0 ? "true" : "false"); };
    return command.add_flag_function(names, count, flag.help);
  }
  if (flag.kind == Flag::Kind::One)
    return command.add_option_function<std::string>(names, one, flag.help)->take_last();
  return command.add_option_function<Strings>(names, all, flag.help)
      ->allow_extra_args(flag.kind == Flag::Kind::Words)
      ->take_all();
}

}  // namespace

bool Arguments::coloured() const {
  const char* refusal = std::getenv("NO_COLOR");
  return colour.value_or(isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || *refusal == '\0'));
}

driver::Spec Arguments::read_spec() const {
  return {frontend::find_spec(spec), {.overrides = overrides, .function = function}};
}

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  if (argc > 1 && std::string_view(argv[1]) == "__complete") {
    result(completions(Strings(argv + 2, argv + argc)));
    return std::nullopt;
  }
  CLI::App app("Heed compiles attention models, trains them and runs them.", "heed");
  app.set_version_flag("--version", "heed " HEED_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  app.footer("`heed COMMAND --help` lists a command's flags, and gives an example.");
  Arguments arguments;
  arguments.machine.announce = isatty(STDERR_FILENO) != 0;
  flags::Settings given;
  std::map<std::string, flags::Flags> tables;
  for (const Command& command : commands()) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    parser.footer(fmt::format("Example{}:\n  {}", command.examples.size() > 1 ? "s" : "",
                              fmt::join(command.examples, "\n  ")));
    parser.callback([&arguments, command] { arguments.command = command.run; });
    command.declare(tables[command.name], arguments);
    for (const Flag& flag : tables[command.name].all()) {
      CLI::Option* option = add_option(parser, flag, given);
      option->option_text(flag.value.empty() ? " " : flag.value)->required(flag.required);
      if (!flag.heading.empty()) option->group(flag.heading);
    }
  }

  try {
    app.parse(marked_words(argc, argv));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw UserError(fmt::format("{}\nsee `heed {}--help`", unmarked(error.what()),
                                chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  if (arguments.command == nullptr) throw UserError("give a command\n" + app.help());
  const flags::Flags& table = tables.at(app.get_subcommands()[0]->get_name());
  table.apply(flags::with_config(table, given));
  protect_files(arguments);
  return arguments;
}

}  // namespace heed::cli
