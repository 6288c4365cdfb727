// Works out what may come next on a command line, and prints the shells' scripts.
#include "cli/completion.h"

#include <algorithm>
#include <cctype>

#include "cli/commands.h"
#include "cli/output.h"
#include "frontend/shipped.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/inspect/stages.h"

namespace heed::cli {
namespace {

using flags::Flag;
using Words = std::span<const std::string>;

struct Offer {
  const char* paths = "none";
  std::vector<std::pair<std::string, std::string>> words;  // With their descriptions.
};

bool positional(const Flag& flag) { return !flag.name().starts_with('-'); }

const Flag* flag_named(const flags::Flags& table, const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  for (const Flag& flag : table.all()) {
    if (std::ranges::count(flag.names, name) != 0) return &flag;
  }
  return nullptr;
}

// The flag or the positional argument that would take a value after these words, if any.
const Flag* waiting_flag(const flags::Flags& table, Words words) {
  std::vector<const Flag*> positionals;
  for (const Flag& flag : table.all()) {
    if (positional(flag)) positionals.push_back(&flag);
  }
  const Flag* open = nullptr;
  for (const std::string& word : words) {
    if (word.starts_with('-') && word != "-") {
      open = word.find('=') == word.npos ? flag_named(table, word) : nullptr;
      if (open != nullptr && open->kind == Flag::Kind::Switch) open = nullptr;
    } else if (open != nullptr) {
      if (open->kind != Flag::Kind::Words) open = nullptr;
    } else if (!positionals.empty() && positionals[0]->kind != Flag::Kind::Words) {
      positionals.erase(positionals.begin());
    }
  }
  return open != nullptr || positionals.empty() ? open : positionals[0];
}

// A value's form in help says what it may be: capitals stand for something, and the rest is
// literal.
Offer offer_values(const Flag& flag, std::string_view typed) {
  Offer offer;
  for (const std::string& form : text::split(flag.value, '|')) {
    const auto has = [&](const char* part) { return form.find(part) != form.npos; };
    if (has(".heed") || has("PATH")) {
      offer.paths = "specs";
    } else if (has("FILE")) {
      offer.paths = "files";
    } else if (has("DIR") || has("FOLDER")) {
      offer.paths = "folders";
    } else if (has("MODEL")) {
      for (const frontend::ShippedModel& model : frontend::shipped_models())
        offer.words.emplace_back(model.name, model.summary());
    } else if (has("PASS")) {
      offer.words = toolkit::known_stages();
    } else if (std::isupper(static_cast<unsigned char>(form[0])) == 0) {
      offer.words.emplace_back(form, "");
    }
  }
  if (flag.kind == Flag::Kind::List) {
    typed.remove_prefix(typed.rfind('=') + 1);
    for (auto& [word, description] : offer.words)
      word.insert(0, typed.substr(0, typed.rfind(',') + 1));
  }
  return offer;
}

Offer offer_flags(const flags::Flags& table) {
  Offer offer{.words = {{"--help", "List the flags, with an example"}}};
  for (const Flag& flag : table.all()) {
    if (!positional(flag)) offer.words.emplace_back(flag.name(), flag.help);
  }
  return offer;
}

Offer offer_commands(std::string_view typed) {
  if (typed.starts_with('-'))
    return {.words = {{"--help", "List the commands"}, {"--version", "Print the version"}}};
  Offer offer;
  for (const Command& command : commands()) offer.words.emplace_back(command.name, command.summary);
  return offer;
}

Offer offer_for(Words words) {
  if (words.size() < 2) return offer_commands(words.empty() ? "" : words[0]);
  Arguments unused;
  flags::Flags table;
  for (const Command& command : commands()) {
    if (command.name == words[0]) command.declare(table, unused);
  }
  const std::string& typed = words.back();
  const Flag* flag = nullptr;
  if (!typed.starts_with('-')) {
    flag = waiting_flag(table, words.subspan(1, words.size() - 2));
  } else if (typed.find('=') != typed.npos) {
    flag = flag_named(table, typed);
  }
  return flag != nullptr ? offer_values(*flag, typed) : offer_flags(table);
}

}  // namespace

std::string completions(Words words) {
  const Offer offer = offer_for(words);
  std::string text = offer.paths;
  for (const auto& [word, description] : offer.words)
    text += fmt::format("\n{}{}{}", word, description.empty() ? "" : "\t", description);
  return text;
}

int print_completion(const Arguments& arguments) {
  result(completion_script(arguments.name));
  return 0;
}

}  // namespace heed::cli
