// Gives each of a model's vocabularies its tokeniser: listed, inherited, or learnt from the corpus.
#pragma once

#include "toolkit/train/corpus.h"
#include "toolkit/train/init.h"

namespace heed::toolkit {

// Throws UserError.
Tokenisers make_tokenisers(const Corpus& corpus, const CorpusOptions& options,
                           const frontend::Interface& interface, const Init& init,
                           const Note& note);

}  // namespace heed::toolkit
