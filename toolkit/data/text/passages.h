// Reads running text, whatever the length of its lines.
#pragma once

#include "toolkit/data/text/source.h"
#include "toolkit/data/text/unpack.h"

namespace heed::text {

// Each row has one field, of at most about `bytes`. It ends at a line break if it can, or else at a
// space. Throws UserError for what is not text.
void read_passages(const File& file, const std::string& encoding, std::size_t bytes,
                   const VisitRow& visit);

}  // namespace heed::text
