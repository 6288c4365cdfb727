// Programs share their packed weights, follow changes to them, and bind strictly.
#include <cmath>
#include <fstream>
#include "driver/engine.h"
#include "ir/builder.h"
#include "tests/support/random_program.h"
#include "tests/support/scratch.h"
#include "toolkit/data/io/safetensors.h"

namespace heed::runtime {
namespace {

using testing::HasSubstr;

class Store : public test::Scratch {
 protected:
  // The output is `last` of b @ (a @ table[id]). The table is large enough to stay in a file.
  static ir::Graph chain(ir::Function last) {
    ir::Graph graph;
    ir::Builder b(graph);
    const ir::Value x =
        b.gather(b.parameter("table", {20000, 32}), b.input("id", {ir::Element::I32}));
    const ir::Value hidden = b.dot(b.parameter("a", {70, 32}), "nk", x, "k", "n");
    graph.outputs = {
        {kResult, b.map(last, {b.dot(b.parameter("b", {5, 70}), "nk", hidden, "k", "n")})}};
    return graph;
  }

  Executable open(const Program& program, const std::shared_ptr<WeightStore>& store) {
    return {program, engine_.pool(), store};
  }

  std::vector<double> run(Executable& executable) const {
    executable.load(inputs_);
    executable.run();
    const float* first = executable.view(executable.port(kResult)).at<float>({0});
    return {first, first + 5};
  }

  // The weights, in bytes, that the program has packed so far.
  static double packed(const Program& program) {
    double bytes = 0;
    for (const KernelProfile& kernel : *program.profile)
      bytes += kernel.name.starts_with("pack.") ? kernel.work.bytes : 0;
    return bytes;
  }

  std::shared_ptr<WeightStore> mapped() const {
    io::write_safetensors(path("weights"), {inputs_.tensors});
    return std::make_shared<WeightStore>(io::read_safetensors(path("weights")).tensors);
  }

  static inline const ir::Port kResult = ir::Port::result("result");
  driver::Engine engine_{{.precision = Precision::F32, .threads = 2}, true};
  Inputs inputs_ = test::random_inputs(chain(ir::Function::Sin), {2}, 1);
  std::shared_ptr<WeightStore> store_ = std::make_shared<WeightStore>(inputs_.tensors);
  Program sine_ = engine_.build(chain(ir::Function::Sin));
};

TEST_F(Store, AnotherProgramPacksNothing) {
  const Program cosine = engine_.build(chain(ir::Function::Cos));
  Executable first = open(sine_, store_);
  Executable second = open(cosine, store_);
  const std::vector<double> sines = run(first);
  const std::vector<double> cosines = run(second);
  EXPECT_GT(packed(sine_), 0);
  EXPECT_EQ(packed(cosine), 0);
  for (std::size_t i = 0; i < sines.size(); ++i)
    EXPECT_NEAR(std::hypot(sines[i], cosines[i]), 1, 1e-5);
}

TEST_F(Store, EachPrecisionHasFormsOfItsOwn) {
  Executable exact = open(sine_, store_);
  const std::vector<double> before = run(exact);
  for (const Precision precision : {Precision::BF16, Precision::Int8}) {
    const Program program = engine_.build(
        chain(ir::Function::Sin), [&](CompileOptions& options) { options.precision = precision; });
    Executable shared = open(program, store_);
    Executable alone = open(program, mapped());
    EXPECT_EQ(run(shared), run(alone));
  }
  EXPECT_EQ(run(exact), before);
}

TEST_F(Store, OnlyWhatHasChangedIsPackedAgain) {
  Executable executable = open(sine_, store_);
  run(executable);
  const double both = packed(sine_);
  run(executable);
  EXPECT_EQ(packed(sine_), both);

  store_->replace({{"b", zeros(DType::F32, {5, 70})}});
  EXPECT_THAT(run(executable), testing::Each(0));
  EXPECT_DOUBLE_EQ(packed(sine_) - both, both * (5 * 70) / (5 * 70 + 70 * 32));
}

TEST_F(Store, AFileMayBeRemovedButNotOverwritten) {
  Executable wanted = open(sine_, store_);
  Executable removed = open(sine_, mapped());
  std::filesystem::remove(path("weights"));
  EXPECT_EQ(run(removed), run(wanted));

  const std::shared_ptr<WeightStore> store = mapped();
  Executable started = open(sine_, store);
  run(started);
  std::ofstream(path("weights")) << "other";
  EXPECT_THAT(test::refusal([&] { run(started); }), HasSubstr("weights was overwritten"));
  Executable rounded =
      open(engine_.build(chain(ir::Function::Sin),
                         [](CompileOptions& options) { options.precision = Precision::BF16; }),
           store);
  EXPECT_THAT(test::refusal([&] { run(rounded); }), HasSubstr("weights was overwritten"));
}

TEST_F(Store, BindingIsStrict) {
  Executable bare(sine_, engine_.pool());
  EXPECT_THROW(run(bare), InternalError);
  EXPECT_THROW(bare.port(ir::Port::loss()), InternalError);
  EXPECT_THROW(bare.port(ir::Port::result("id")), InternalError);
  EXPECT_THROW(bare.load({{2}}), InternalError);

  Executable unbound = open(engine_.build(chain(ir::Function::Sin),
                                          [](CompileOptions& options) { options.in_place = true; }),
                            store_);
  EXPECT_THROW(run(unbound), InternalError);
}

}  // namespace

}  // namespace heed::runtime
