// Turns a stream of bytes into UTF-8.
#pragma once

#include <functional>
#include <string>

#include "toolkit/data/text/unpack.h"

namespace heed::text {

// Appends what one read gives, which may be nothing, and returns whether more may follow.
using ReadText = std::function<bool(std::string& text)>;

// A byte-order mark names the encoding; without one `encoding` does, or else it is UTF-8. Bytes
// that are not of the encoding come out as invalid UTF-8. Throws UserError if ICU does not know the
// name.
ReadText decode(ReadBytes bytes, const std::string& encoding);

}  // namespace heed::text
