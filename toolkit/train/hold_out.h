// Chooses the examples to validate on, so that none shares its source with a training example.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace heed::toolkit {

// Examples with equal sources have equal keys. It holds out whole groups of those, with up to
// `wanted` examples among them: by default 5%, and at most 2000. Returns whether each is held out.
// Throws UserError if none would be left.
std::vector<bool> hold_out(const std::vector<std::uint64_t>& keys,
                           std::optional<std::int64_t> wanted, std::uint64_t seed);

}  // namespace heed::toolkit
