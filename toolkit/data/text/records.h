// Reads a corpus as records, from line-aligned files, or from one file that has columns.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "toolkit/data/text/columns.h"
#include "toolkit/data/text/record.h"
#include "toolkit/data/text/unpack.h"

namespace heed::text {

enum class Blanks : std::uint8_t { Skip, Keep };

// All of it throws UserError, for files that are unreadable, ambiguous or not aligned.
class RecordReader {
 public:
  // Settles what `source` leaves unsaid. With `further`, the files or --columns may give more
  // fields than there are inputs.
  RecordReader(Source source, std::vector<Input> inputs, bool further = false);

  const Source& source() const { return source_; }
  // The numbers, from 1, of the columns or files that it reads.
  std::vector<std::size_t> columns() const;
  const Strings& titles() const { return columns_.titles; }
  // What the user might not expect, such as a column that is not used.
  const std::vector<Notice>& notes() const { return columns_.notes; }

  // Each call reads the files again.
  void for_each(const std::function<void(const Record&)>& visit,
                Blanks blanks = Blanks::Skip) const;

 private:
  Format find_format() const;
  void settle_columns();
  void read_rows(const VisitRow& visit) const;
  void read_aligned(const VisitRow& visit) const;
  Record select(Row row) const;
  void read_lists(Record& record) const;
  void read_decimal_marks(Record& record) const;

  Source source_;
  std::vector<Input> inputs_;
  bool further_;
  std::vector<File> files_;
  Strings titles_;          // Those that the format gives its columns.
  bool universal_ = false;  // Whether it is CoNLL-U.
  Columns columns_;
};

}  // namespace heed::text
