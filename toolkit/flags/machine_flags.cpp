// The flags that say what to compile, and for what.
#include "passes/options.h"
#include "toolkit/flags/tables.h"

namespace heed::flags {
namespace {

std::optional<int> parse_gpu(const std::string& name) {
  if (name == "cpu") return {};
  if (name == "cuda") return 0;
  if (!name.starts_with("cuda:"))
    throw UserError(fmt::format("--device must be cpu, cuda or cuda:NUMBER, not `{}`", name));
  return parse_number<int>("--device cuda:NUMBER", name.substr(name.find(':') + 1), 0, 1023);
}

}  // namespace

void machine_flags(Flags& f, CompileOptions& m, const char* precision) {
  f.heading("Machine");
  f.add(
      Flag::Kind::One, "--device", "cpu|cuda",
      [&m](const std::string& name) { m.gpu = parse_gpu(name); },
      "Where to compute; cuda:1 is NVIDIA's second GPU [cpu]");
  f.number("--threads", m.threads, 1, 1024, "Threads to compute with");
  f.choice<Precision>(
      "--precision", m.precision,
      {{"auto", Precision::Auto},
       {"f32", Precision::F32},
       {"bf16", Precision::BF16},
       {"int8", Precision::Int8}},
      fmt::format("Of matrix products; auto is bf16 where that is native [{}]", precision));
  f.text("--cpu", "NAME", m.cpu, "Generate code for this processor, such as x86-64-v3");
}

void set_flag(Flags& f, Assignments& overrides) {
  f.assignments("--set", "NAME=VALUE", overrides, "Override an axis or a const");
}

}  // namespace heed::flags
