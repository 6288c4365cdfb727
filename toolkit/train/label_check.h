// Stops a classifier's or a tagger's training if its first examples look misread.
#pragma once

#include <array>
#include <optional>
#include <set>

#include "toolkit/data/codec.h"
#include "toolkit/data/text/records.h"

namespace heed::toolkit {

class LabelCheck {
 public:
  explicit LabelCheck(const Fields& fields);

  void add(const text::Record& record);
  // Throws UserError, naming the flag that settles the doubt, unless the user has given it.
  void finish(const text::RecordReader& reader, bool format_given) const;

 private:
  const Fields& fields_;
  std::optional<std::size_t> labels_;  // The field that has them, if it is one of two.
  std::size_t records_ = 0;
  std::size_t label_count_ = 0;
  std::size_t printed_lists_ = 0;
  std::array<std::set<std::string>, 2> values_;
};

}  // namespace heed::toolkit
