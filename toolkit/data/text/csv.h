// Reads CSV strictly, tells commas from semicolons, and tells whether TSV is quoted.
#pragma once

#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/source.h"

namespace heed::text {

// Throws UserError for a stray or unclosed quote.
void read_csv(LineReader lines, char delimiter, const VisitRow& visit);

// The one that cuts the first rows into equal numbers of fields. Throws UserError if both do.
char csv_delimiter(const File& file, const std::string& encoding);

// Whether a spreadsheet has quoted the fields. Throws UserError if the quotes could be either that
// or the text's own.
bool is_quoted_tsv(const File& file, const std::string& encoding);

}  // namespace heed::text
