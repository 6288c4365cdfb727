// sacreBLEU's tokenisers, and the choice among them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace heed::text {

enum class BleuTokens : std::uint8_t { Standard, None, Char, Chinese };
inline constexpr std::array kBleuTokenNames{"13a", "none", "char", "zh"};
inline const char* name(BleuTokens kind) { return kBleuTokenNames[static_cast<int>(kind)]; }

// Tokens with one space between them.
std::string bleu_tokens(std::string_view text, BleuTokens kind);

// The standard one needs spaces between words. So Chinese gets its own, and Japanese, Thai and
// other scripts without spaces get characters.
BleuTokens fitting_bleu_tokens(std::span<const std::string_view> references);

}  // namespace heed::text
