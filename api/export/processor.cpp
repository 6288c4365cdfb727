// Asks the C library, which also checks that the system saves the wider registers. GCC's own test
// finds no instructions at all on a processor of Hygon's or Zhaoxin's.
#include "api/export/processor.h"

#if defined(__x86_64__)
#define _Bool bool  // NOLINT(bugprone-reserved-identifier): the header is written in C.
#include <sys/platform/x86.h>
#endif

#include "ir/amx_grant.h"

namespace heed::exported {

std::map<std::string, bool> processor_instructions() {
#if defined(__x86_64__)
  // By LLVM's names.
  const std::map<std::string, unsigned> features{
      {"sse", x86_cpu_SSE},
      {"sse2", x86_cpu_SSE2},
      {"sse3", x86_cpu_SSE3},
      {"ssse3", x86_cpu_SSSE3},
      {"sse4.1", x86_cpu_SSE4_1},
      {"sse4.2", x86_cpu_SSE4_2},
      {"sse4a", x86_cpu_SSE4A},
      {"popcnt", x86_cpu_POPCNT},
      {"lzcnt", x86_cpu_LZCNT},
      {"movbe", x86_cpu_MOVBE},
      {"bmi", x86_cpu_BMI1},
      {"bmi2", x86_cpu_BMI2},
      {"f16c", x86_cpu_F16C},
      {"fma", x86_cpu_FMA},
      {"fma4", x86_cpu_FMA4},
      {"xop", x86_cpu_XOP},
      {"gfni", x86_cpu_GFNI},
      {"avx", x86_cpu_AVX},
      {"avx2", x86_cpu_AVX2},
      {"avxvnni", x86_cpu_AVX_VNNI},
      {"avx512f", x86_cpu_AVX512F},
      {"avx512vl", x86_cpu_AVX512VL},
      {"avx512bw", x86_cpu_AVX512BW},
      {"avx512dq", x86_cpu_AVX512DQ},
      {"avx512cd", x86_cpu_AVX512CD},
      {"avx512vnni", x86_cpu_AVX512_VNNI},
      {"avx512bf16", x86_cpu_AVX512_BF16},
      {"avx512vbmi", x86_cpu_AVX512_VBMI},
      {"avx512vbmi2", x86_cpu_AVX512_VBMI2},
      {"amx-tile", x86_cpu_AMX_TILE},
      {"amx-bf16", x86_cpu_AMX_BF16},
      {"amx-int8", x86_cpu_AMX_INT8},
  };
  std::map<std::string, bool> has{{ir::kAmxGrant, ir::request_amx()}};
  for (const auto& [name, feature] : features) has[name] = x86_cpu_active(feature);
  return has;
#else
  return {};
#endif
}

}  // namespace heed::exported
