// The bytes of a file, which may be compressed, or lie within an archive.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace heed::text {

// Fills the start of the buffer, and returns how much: 0 at the end. Throws UserError.
using ReadBytes = std::function<std::size_t(std::span<char>)>;

// Waits for no more than one write.
ReadBytes read_descriptor(int descriptor, const std::string& name);

class File {
 public:
  // A path may lead into a zip or tar archive, as in `data.zip/train.tsv`; it must, if the archive
  // holds several files. Throws UserError.
  explicit File(std::string path);

  const std::string& path() const { return path_; }
  // In lower case, and of the content: ".csv" for `a.CSV.gz`, or for an archive that holds `a.csv`.
  std::string extension() const;
  ReadBytes open() const;

 private:
  std::string path_;
  std::string on_disk_;
  std::string member_;  // Empty unless this is an archive.
  std::int64_t copies_ =
      0;  // Of the member. A tar that was updated has several, and the last counts.
  bool packed_ = false;
};

}  // namespace heed::text
