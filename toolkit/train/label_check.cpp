// Labels are few, texts are many, and a sentence has several tags.
#include "toolkit/train/label_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "toolkit/data/text/unicode.h"

namespace heed::toolkit {
namespace {

constexpr std::size_t kSampled = 1000;
constexpr std::size_t kFewestLabels = 6;    // That can be too many.
constexpr std::size_t kFewestRecords = 50;  // That show a habit.

}  // namespace

LabelCheck::LabelCheck(const Fields& fields) : fields_(fields) {
  if (fields.size() == 2 && fields[0].labels != fields[1].labels)
    labels_ = fields[1].labels ? 1 : 0;
}

void LabelCheck::add(const text::Record& record) {
  if (!labels_ || records_ == kSampled) return;
  ++records_;
  const text::Unit unit = fields_[*labels_].length ? text::Unit::Tag : text::Unit::Label;
  for (const std::size_t i : {0, 1}) {
    const std::string_view field = text::trim(record.fields[i]);
    const std::vector<std::string_view> tokens = text::cut(unit, field);
    for (const std::string_view token : tokens) values_[i].emplace(token);
    if (i != labels_) continue;
    label_count_ += tokens.size();
    printed_lists_ +=
        field.starts_with('[') && field.ends_with(']') && field.find(", ") != field.npos ? 1 : 0;
  }
}

void LabelCheck::finish(const text::RecordReader& reader, bool format_given) const {
  if (!labels_) return;
  const text::Source& source = reader.source();
  const auto refuse = [&](const std::string& doubt) {
    throw UserError(fmt::format("{}: {}", fmt::join(source.paths, " and "), doubt));
  };
  const Field& field = fields_[*labels_];
  if (field.length && source.format == text::Format::Table && !format_given) {
    if (2 * printed_lists_ > records_)
      refuse("its tags are printed lists; save it as JSON Lines, or give --format table");
    if (records_ >= kFewestRecords && label_count_ == records_) {
      refuse(
          "every example is one word; for sentences, save it with tabs and a blank line after "
          "each, and give --format conll; for single words, give --format table");
    }
  }
  if (!source.columns.empty()) return;
  const std::size_t labels = values_[*labels_].size();
  const std::size_t texts = values_[1 - *labels_].size();
  const std::vector<std::size_t> order = reader.columns();
  const std::string confirm =
      fmt::format("confirm the order with --columns {},{}", order[0], order[1]);
  if (labels >= std::max(2 * texts, kFewestLabels)) {
    refuse(fmt::format(
        "`{}` has {} different values and `{}` only {}, so they seem to be swapped; {}, or {}",
        field.name, labels, fields_[1 - *labels_].name, texts,
        source.paths.size() > 1 ? "swap them"
                                : fmt::format("give --columns {},{}", order[1], order[0]),
        confirm));
  }
  if (records_ >= kFewestRecords && 5 * labels > 4 * label_count_) {
    refuse(fmt::format(
        "nearly every `{}` is different, as labels seldom are; choose another column, or {}",
        field.name, confirm));
  }
}

}  // namespace heed::toolkit
