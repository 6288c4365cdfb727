// Chooses each vocabulary's kind of token, and counts the corpus for those that need it.
#include "toolkit/train/vocabularies.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "toolkit/data/text/vocabulary_file.h"

namespace heed::toolkit {
namespace {

// For each field; meaningless for numbers.
std::vector<text::Unit> units(const CorpusOptions& options, const Fields& fields) {
  const auto is_text = [](const Field& field) {
    return !field.vocabulary.empty() && !field.labels;
  };
  const std::vector<text::Unit>& given = options.tokens;
  const std::int64_t texts = std::ranges::count_if(fields, is_text);
  if (given.size() > 1 && std::ssize(given) != texts) {
    throw UserError(fmt::format("--tokens names {} kinds, but the model has {} text inputs",
                                given.size(), texts));
  }
  std::vector<text::Unit> units;
  std::size_t next = 0;
  for (const Field& field : fields) {
    // Subwords would break a pairing of token with token, as in tagging.
    const bool whole_words = std::ranges::any_of(fields, [&](const Field& other) {
      return other.vocabulary == field.vocabulary && (other.aligned || !other.length);
    });
    if (!is_text(field)) {
      units.push_back(field.length ? text::Unit::Tag : text::Unit::Label);
    } else if (given.empty()) {
      units.push_back(whole_words ? text::Unit::Word : text::Unit::Subword);
    } else {
      units.push_back(given[next++ % given.size()]);
    }
  }
  return units;
}

std::map<std::string, text::Unit> units_by_vocabulary(const CorpusOptions& options,
                                                      const Fields& fields) {
  const std::vector<text::Unit> chosen = units(options, fields);
  std::map<std::string, text::Unit> unit_of;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::string& name = fields[i].vocabulary;
    if (!name.empty() && unit_of.emplace(name, chosen[i]).first->second != chosen[i]) {
      throw UserError(
          fmt::format("inputs that share the vocabulary `{}` need one kind of token", name));
    }
  }
  return unit_of;
}

void count(const Corpus& corpus, const Fields& fields,
           std::map<std::string, text::TokenCounter>& counters) {
  corpus.for_each([&](const text::Record& record, bool held_out) {
    for (std::size_t i = 0; i < fields.size() && record.fault.empty(); ++i) {
      const auto counter = counters.find(fields[i].vocabulary);
      // Held-out text keeps its unknown words, as new text will; but every label needs a class.
      if (counter != counters.end() && (!held_out || fields[i].labels))
        counter->second.add(record.fields[i]);
    }
  });
}

}  // namespace

Tokenisers make_tokenisers(const Corpus& corpus, const CorpusOptions& options,
                           const frontend::Interface& interface, const Init& init,
                           const Note& note) {
  const Fields fields = text_fields(interface);
  const std::map<std::string, text::Unit> unit_of = units_by_vocabulary(options, fields);
  Tokenisers made;
  for (const auto& [name, path] : options.vocabulary_files) {
    if (!unit_of.contains(name)) throw UserError(fmt::format("--vocab: no input is of `{}`", name));
    const text::Unit unit = unit_of.at(name);
    made.insert_or_assign(
        name, text::read_vocabulary({text::File(path), options.train.encoding},
                                    unit == text::Unit::Subword ? text::Unit::Word : unit));
  }

  Tokenisers inherited = init.tokenisers(interface);
  std::erase_if(inherited, [&](const auto& entry) { return made.contains(entry.first); });
  std::map<std::string, text::TokenCounter> counters;
  for (const auto& [name, unit] : unit_of) {
    if (made.contains(name)) continue;
    const auto base = inherited.find(name);
    if (base == inherited.end()) {
      counters.emplace(name, unit);
    } else if (base->second.unit() != text::Unit::Subword && init.can_grow(name, interface)) {
      counters.emplace(name, base->second);
    }
  }
  if (!counters.empty()) count(corpus, fields, counters);
  for (const auto& [name, counter] : counters)
    made.emplace(name, counter.learn(options.vocabulary));

  for (const auto& [name, base] : inherited) {
    const std::int64_t added = made.emplace(name, base).first->second.size() - base.size();
    note(fmt::format("{} keeps the {}s of --init, whatever --tokens says{}", name,
                     text::name(base.unit()),
                     added > 0 ? fmt::format(", and gains {}", added) : ""));
  }
  return made;
}

}  // namespace heed::toolkit
