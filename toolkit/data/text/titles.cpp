// The titles that public data sets use, and ICU's names of languages.
#include "toolkit/data/text/titles.h"

#include <unicode/locid.h>

#include <algorithm>
#include <vector>

#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

constexpr const char* kSources =
    "src source source_text input input_text text sentence review question prompt instruction "
    "document article token tokens word words";
constexpr const char* kTargets =
    "tgt trg target target_text output answer response completion summary translation phonemes "
    "pronunciation";
constexpr const char* kLabels = "label labels class category sentiment target tag tags ner_tags";

bool lists(std::string_view titles, std::string_view title) {
  return std::ranges::count(words(titles), title_key(title)) != 0;
}

std::vector<std::string_view> language_codes() {
  std::vector<std::string_view> codes;
  for (const char* const* code = icu::Locale::getISOLanguages(); *code != nullptr; ++code) {
    if (std::string_view(*code).size() == 2) codes.emplace_back(*code);
  }
  return codes;
}

}  // namespace

std::string title_key(std::string_view title) { return fold_case(to_nfc(squeeze(title))); }

bool suits(std::string_view title, const Input& input) {
  if (input.kind == Input::Kind::Numbers) return false;
  return lists(input.kind != Input::Kind::Text ? kLabels
               : input.target                  ? kTargets
                                               : kSources,
               title);
}

bool is_usual_title(std::string_view title) {
  return lists(kSources, title) || lists(kTargets, title) || lists(kLabels, title);
}

bool names_language(std::string_view title) {
  const auto key = icu::UnicodeString::fromUTF8(title_key(title));
  for (const char* written_in : {"en", "de", "es", "fr", "it", "ja", "nl", "pt", "ru", "zh"}) {
    for (const std::string_view code : language_codes()) {
      icu::UnicodeString name;
      if (icu::Locale(std::string(code).c_str()).getDisplayLanguage(written_in, name).foldCase() ==
          key)
        return !is_language_code(title);  // ICU gives the code where it has no name.
    }
  }
  return false;
}

bool is_language_code(std::string_view title) {
  return std::ranges::count(language_codes(), title_key(title)) != 0;
}

}  // namespace heed::text
