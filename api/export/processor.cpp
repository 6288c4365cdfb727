// Asks the C++ compiler's runtime, which also checks that the system saves the wider registers.
#include "api/export/processor.h"

#include "backend/amx_grant.h"

namespace heed::exported {

std::map<std::string, bool> processor_instructions() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // The built-in takes nothing but a literal.
#define HAS(name) {name, __builtin_cpu_supports(name) != 0}
  return {HAS("sse"),        HAS("sse2"),        HAS("sse3"),
          HAS("ssse3"),      HAS("sse4.1"),      HAS("sse4.2"),
          HAS("sse4a"),      HAS("popcnt"),      HAS("lzcnt"),
          HAS("movbe"),      HAS("bmi"),         HAS("bmi2"),
          HAS("f16c"),       HAS("fma"),         HAS("fma4"),
          HAS("xop"),        HAS("gfni"),        HAS("avx"),
          HAS("avx2"),       HAS("avxvnni"),     HAS("avx512f"),
          HAS("avx512vl"),   HAS("avx512bw"),    HAS("avx512dq"),
          HAS("avx512cd"),   HAS("avx512vnni"),  HAS("avx512bf16"),
          HAS("avx512vbmi"), HAS("avx512vbmi2"), HAS("amx-tile"),
          HAS("amx-bf16"),   HAS("amx-int8"),    {backend::kAmxGrant, backend::request_amx()}};
#undef HAS
#else
  return {};
#endif
}

}  // namespace heed::exported
