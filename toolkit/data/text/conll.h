// Reads CoNLL files, which have a line for each token and a blank line after each sentence.
#pragma once

#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/source.h"

namespace heed::text {

// Whether nearly all the first lines are single tokens with their tags, in groups.
bool looks_like_conll(LineReader lines);

// CoNLL-U's names for its ten columns, if the file has that form; otherwise none.
Strings universal_titles(LineReader lines);
// The first line's cells, if they are usual titles, or `certain`; otherwise none.
Strings conll_header(LineReader lines, bool certain);

// A row is a sentence, and each field one column's values, with spaces between them.
void read_conll(LineReader lines, bool universal, const VisitRow& visit);

}  // namespace heed::text
