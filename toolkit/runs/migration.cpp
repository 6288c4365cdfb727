// Format 1 squeezed white space, had no windows, and kept its recipe as printed C++ values.
#include "toolkit/runs/migration.h"

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "toolkit/data/text/unicode.h"

namespace heed::toolkit {
namespace {

using Json = nlohmann::json;

Json items(const std::string& text, char separator) {
  std::vector<std::string> parts = text::split(text, separator);
  std::erase(parts, "");
  return parts;
}

Json recipe_value(const std::string& flag, const std::string& text) {
  const Json names{{"--optimiser", {"adam", "adamw", "sgd"}},
                   {"--schedule", {"constant", "inverse-sqrt", "linear", "plateau"}},
                   {"--metric", {"perplexity", "bleu", "chrf", "exact"}},
                   {"--bleu-tokens", {"13a", "none", "char", "zh"}}};
  if (names.contains(flag)) return names[flag].at(Json::parse(text).get<std::size_t>());
  if (flag == "text") return text;
  if (flag == "--tokens" || flag == "--freeze") return items(text, ',');
  if (flag == "--ramp") return items(text, ' ');
  if (flag == "--betas") return Json::parse("[" + text + "]");
  // As in [("Embed", "16")], where the values are numbers.
  if (flag == "--set")
    return Json::parse(text::replace_all(text::replace_all(text, "(\"", "[\""), "\")", "\"]"));
  return text == "-1" ? Json() : Json::parse(text);
}

}  // namespace

void migrate_from_format_1(Json& run) {
  for (Json& vocabulary : run.at("vocabularies")) vocabulary["white_space"] = "squeezed";
  run["window"] = 0;
  run["columns"] = run["titles"] = Json::array();
  Json& recipe = run.at("recipe");
  for (const auto& item : recipe.items()) item.value() = recipe_value(item.key(), item.value());
  if (recipe.contains("--betas")) {
    recipe["--beta1"] = recipe["--betas"].at(0);
    recipe["--beta2"] = recipe["--betas"].at(1);
    recipe.erase("--betas");
  }
  recipe["--window"] = 0;
}

}  // namespace heed::toolkit
