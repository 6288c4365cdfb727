// Reads CoNLL-U (https://universaldependencies.org/format.html), and the plainer columns of the
// CoNLL shared tasks.
#include "toolkit/data/text/conll.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/error.h"
#include "toolkit/data/text/titles.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

constexpr int kSampledLines = 2000;  // Room for a few long sentences.

Strings cells_of(const std::string& line) {
  if (line.find('\t') != line.npos)
    return split(line.substr(0, line.find_last_not_of(" \t") + 1), '\t');
  const std::vector<std::string_view> parts = words(line);
  return {parts.begin(), parts.end()};
}

// Outside CoNLL-U, `#` is a token too.
bool is_remark(const std::string& line) {
  return line.starts_with("-DOCSTART-") ||
         (line.starts_with("# ") && (line.find(" = ") != line.npos || line.starts_with("# new") ||
                                     line.starts_with("# id ")));
}

}  // namespace

bool looks_like_conll(LineReader lines) {
  bool after_gap = false;
  int group = 0;
  int longest_group = 0;
  int odd = 0;
  for (auto line = lines.next(); line && lines.number() <= kSampledLines; line = lines.next()) {
    if (is_blank(*line)) {
      after_gap |= std::exchange(group, 0) > 0;
    } else if (!is_remark(*line)) {
      const Strings cells = cells_of(*line);
      if (cells.size() < 2 && line->starts_with('#')) continue;
      if (cells.size() < 2 || words(cells.back()).size() > 1) ++odd;
      longest_group = std::max(longest_group, ++group);
    }
  }
  return after_gap && longest_group > 1 && odd <= lines.number() / 10;
}

Strings universal_titles(LineReader lines) {
  Strings titles{"id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"};
  auto line = lines.next();
  while (line && (is_blank(*line) || line->starts_with('#'))) line = lines.next();
  const bool numbered = line && (line->starts_with('1') || line->starts_with("0."));
  return numbered && cells_of(*line).size() == titles.size() ? titles : Strings{};
}

Strings conll_header(LineReader lines, bool certain) {
  const Strings cells = cells_of(lines.next().value_or(""));
  return certain || std::ranges::all_of(cells, is_usual_title) ? cells : Strings{};
}

void read_conll(LineReader lines, bool universal, const VisitRow& visit) {
  Row sentence;
  while (const auto line = lines.next()) {
    if (is_blank(*line)) {
      if (sentence.line != 0 && !visit(std::exchange(sentence, {}))) return;
      continue;
    }
    if (universal ? line->starts_with('#') : is_remark(*line)) continue;
    const Strings cells = cells_of(*line);
    // `1-2` stands for the words that follow it, and `1.1` for one that is not in the text.
    if (universal && cells[0].find_first_of("-.") != std::string::npos) continue;
    if (sentence.line == 0) sentence = {lines.number(), Strings(cells.size())};
    if (cells.size() != sentence.fields.size()) {
      throw UserError(fmt::format("{}: this line has {} columns, and its sentence's first has {}",
                                  lines.where(), cells.size(), sentence.fields.size()));
    }
    for (std::size_t i = 0; i < cells.size(); ++i)
      sentence.fields[i] += (sentence.fields[i].empty() ? "" : " ") + as_one_word(cells[i]);
  }
  if (sentence.line != 0) visit(std::move(sentence));
}

}  // namespace heed::text
