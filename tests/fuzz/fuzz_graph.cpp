// Any text is either refused, or is a graph whose printed form parses back to itself.
// Seed it with dumps from `heed ir`.
#include <cstdint>

#include "ir/error.h"
#include "ir/text.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace heed;
  std::string printed;
  try {
    printed = ir::print(ir::parse_graph(std::string(data, data + size)));
  } catch (const UserError&) {
    return 0;
  }
  require(ir::print(ir::parse_graph(printed)) == printed, "a graph does not survive its text");
  return 0;
}
