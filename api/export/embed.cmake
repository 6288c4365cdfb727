# cmake -DOBJECT=FILE -DHEADER=FILE -DOUT=FILE -P embed.cmake writes the source for embedded.h.
file(READ ${HEADER} header)
file(SIZE ${OBJECT} size)
file(SHA256 ${OBJECT} digest)
file(CONFIGURE OUTPUT ${OUT} @ONLY CONTENT [[
#include "api/export/embedded.h"

// The digest tells compiler caches, which cannot see what the assembler reads, of a change.
asm(R"(
  .pushsection .rodata
heed_runtime_@digest@:
  .incbin "@OBJECT@"
  .popsection
)");
extern "C" __attribute__((visibility("hidden"))) const char heed_runtime_@digest@[];

std::string_view heed::exported::runtime_object() { return {heed_runtime_@digest@, @size@}; }
std::string_view heed::exported::api_header() { return R"heed(@header@)heed"; }
]])
