// Splits a file into tokens.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "frontend/source.h"

namespace heed::frontend {

struct Token {
  // A Symbol is punctuation or a reserved word. Invalid is what no token can start with.
  enum class Kind : std::uint8_t { Name, Number, String, Symbol, Newline, End, Invalid };
  Kind kind = Kind::End;
  std::string_view text;
  Span span;
};

// The last token is an End.
std::vector<Token> tokenise(const Sources& sources, int file);

}  // namespace heed::frontend
