// Data-parallel steps with threads for ranks, so that they are tested without MPI, and for races.
#include "toolkit/train/cluster/cluster.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <future>
#include <map>
#include <tuple>

#include "tests/support/scratch.h"
#include "toolkit/train/train.h"
#include "toolkit/train/training_step.h"

namespace heed::toolkit {
namespace {

// The least that MPI promises: nothing is buffered, and nothing moves until the receiver advances.
struct Wires {
  std::mutex mutex;
  std::map<std::tuple<int, int, int>, std::deque<std::span<const std::byte>>> sent;
  std::map<int, int> unreceived;  // By sender.
};

class ThreadTransport : public Transport {
 public:
  ThreadTransport(Wires& wires, int rank, int size) : wires_(wires), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(int to, int tag, std::span<const std::byte> bytes) override {
    const std::scoped_lock lock(wires_.mutex);
    wires_.sent[{rank_, to, tag}].push_back(bytes);
    ++wires_.unreceived[rank_];
  }
  void receive(int from, int tag, std::span<std::byte> bytes) override {
    expected_.emplace_back(from, tag, bytes);
  }

  bool advance() override {
    const std::scoped_lock lock(wires_.mutex);
    std::erase_if(expected_, [&](const auto& entry) {
      const auto& [from, tag, bytes] = entry;
      auto& queue = wires_.sent[{from, rank_, tag}];
      if (queue.empty()) return false;
      require(queue.front().size() == bytes.size(), "a message has the size that is expected");
      std::ranges::copy(queue.front(), bytes.begin());
      queue.pop_front();
      --wires_.unreceived[from];
      return true;
    });
    return expected_.empty() && wires_.unreceived[rank_] == 0;
  }

 private:
  Wires& wires_;
  int rank_;
  int size_;
  std::vector<std::tuple<int, int, std::span<std::byte>>> expected_;
};

// What `work` returns on each rank.
template <class Work>
auto on_ranks(Wires& wires, int size, const Work& work) {
  using Result = std::invoke_result_t<Work, Cluster&>;
  std::vector<std::future<Result>> ranks(size);
  for (int rank = 0; rank < size; ++rank) {
    ranks[rank] = std::async(std::launch::async, [&, rank] {
      Cluster cluster(std::make_unique<ThreadTransport>(wires, rank, size));
      return work(cluster);
    });
  }
  std::vector<Result> results(size);
  std::ranges::transform(ranks, results.begin(), [](auto& rank) { return rank.get(); });
  return results;
}

constexpr const char* kSpec = R"(
axis Width = 512
vocab Word
model Chain(text: [T] of Word) {
  embed = Embedding(Word, Width)
  first = Linear(Width, Width)
  second = Linear(Width, Width)
  third = Linear(Width, Width)
  out = Linear(Width, Word)
  generate text from previous forcing 0.5 {
    emit out(tanh(third(tanh(second(tanh(first(dropout(embed(previous), 0.3))))))))
  }
})";

Run chain_run() {
  const text::Tokeniser words(text::Unit::Word, {"<pad>", "<unk>", "<s>", "</s>", "a", "b", "c"});
  return make_run({{"chain.heed", kSpec}}, {{"Word", words}}, 16);
}

runtime::Inputs ragged_batch(const Run& run, std::uint64_t key) {
  runtime::Inputs batch =
      pad(run.codec.fields,
          std::vector<Example>{
              {{4, 5, 6, 4, 3}}, {{5, 3}}, {{6, 6, 5, 3}}, {{4, 3}}, {{5, 4, 4, 4, 6, 3}}});
  batch.key = key;
  return batch;
}

std::vector<float> floats(const ParameterBlock& block) {
  return {block.data(), block.data() + ir::element_count(block.trained_shape())};
}

TEST(Ranks, HoldIdenticalWeightsThatAreThoseOfOneProcess) {
  const toolkit::Run run = chain_run();
  const TrainOptions options{.optimiser = {.kind = OptimiserOptions::Kind::Sgd, .clip = 0}};
  const auto train = [&](Cluster& cluster) {
    driver::Engine engine({.precision = Precision::F32, .threads = 1 + cluster.rank() % 2});
    TrainingStep training(run.spec, run.model, options, engine, cluster);
    training.weights().initialise(1);
    training.publish();
    training.use(std::make_unique<TrainingProgram>(run.model, options, engine));
    for (int count = 1; count <= 3; ++count)
      EXPECT_TRUE(training.update(ragged_batch(run, count), 0.5, count).applied);
    return floats(training.weights());
  };
  Cluster alone;
  const std::vector<float> wanted = train(alone);
  Wires wires;
  const auto got = on_ranks(wires, 3, train);
  EXPECT_TRUE(got[0] == got[1] && got[0] == got[2]);
  for (std::size_t i = 0; i < wanted.size(); ++i) ASSERT_NEAR(got[0][i], wanted[i], 1e-6) << i;
}

TEST(Shards, AreReportedOnceAndFinalWhileTheBackwardPassStillRuns) {
  const toolkit::Run run = chain_run();
  driver::Engine engine({});
  const ParameterBlock gradients(run.interface().parameters);
  runtime::Executable program(
      TrainingProgram(run.model, {}, engine).get({}), engine.pool(),
      std::make_shared<runtime::WeightStore>(driver::initial_values(gradients.parameters(), 1)));
  const runtime::Tensor losses = runtime::zeros(runtime::DType::F32, {2});
  for (const auto& [name, tensor] : gradients.tensors())
    program.bind(program.port(ir::Port::parameter(name).gradient()), {tensor.data});
  program.bind(program.port(ir::Port::loss()), losses.at(0).view(0));
  program.bind(program.port(ir::Port::cross_entropy()), losses.at(1).view(0));
  program.load(ragged_batch(run, 0));

  const Shards shards = cut(gradients, 5);
  const ParameterBlock reported(gradients.parameters());
  std::vector<std::vector<float>> moments;
  ShardWatch(program, gradients, shards)
      .during([&] { program.run(); },
              [&](const Shard& shard) {
                std::ranges::copy(shard.of(gradients.data()), shard.of(reported.data()).begin());
                moments.push_back(floats(gradients));
              });
  ASSERT_EQ(moments.size(), shards.size());
  EXPECT_TRUE(floats(reported) == floats(gradients));
  EXPECT_FALSE(moments.front() == floats(gradients));
}

TEST(Ranks, ReceiveAShardWhileTheyStillCompute) {
  Wires wires;
  on_ranks(wires, 2, [&](Cluster& cluster) {
    driver::Engine engine({});
    const ParameterBlock gradients(driver::Parameters{{"w", {2, 1024}}});
    Exchange exchange(gradients, cluster, engine);
    const auto under_way = [&] {
      const std::scoped_lock lock(wires.mutex);
      return wires.unreceived[cluster.rank()] > 0;
    };
    exchange.reduce([&] {
      for (const Shard& shard : exchange.shards()) exchange.offer(shard);
      // Both ranks stay here, so only their couriers can end this.
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
      while (under_way() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      EXPECT_FALSE(under_way());
    });
    return 0;
  });
}

TEST(Ranks, AllLearnOfAFailureInTheMiddleOfAStep) {
  Wires wires;
  const auto exits = on_ranks(wires, 3, [](Cluster& cluster) {
    driver::Engine engine({});
    const ParameterBlock gradients(driver::Parameters{{"w", {3, 1024}}});
    Exchange exchange(gradients, cluster, engine);
    try {
      exchange.reduce([&] {
        exchange.offer(exchange.shards()[0]);
        if (cluster.rank() == 1) throw UserError("too large");
      });
      exchange.publish(gradients);
    } catch (const UserError& error) {
      return cluster.conclude({2, error.what()});
    } catch (const OtherRankFailed& error) {
      return cluster.conclude({1, error.what()});
    }
    return Exit{};
  });
  for (const Exit& exit : exits) {
    EXPECT_EQ(exit.code, 2);
    EXPECT_EQ(exit.message, "rank 1, on " + host_name() + ": too large");
  }
}

TEST(Training, WithoutAClusterRefusesToBeOneOfSeveralRanks) {
  driver::Engine engine({});
  setenv("OMPI_COMM_WORLD_SIZE", "2", 1);
  const std::string refusal = test::refusal([&] { train({}, {}, engine, {}); });
  unsetenv("OMPI_COMM_WORLD_SIZE");
  EXPECT_THAT(refusal, testing::HasSubstr("mpirun started 2 processes"));
}

using Polling = test::Scratch;

TEST_F(Polling, CanStopTrainingAtEveryCallWithoutMakingTheFolder) {
  TrainOptions options{.corpus = {.tokens = {text::Unit::Word}}, .steps = 1, .out = path("run")};
  options.corpus.train.paths = {write("text.txt", "a b\nb a\n")};
  const driver::Spec spec{{"chain.heed", kSpec}, {.overrides = {{"Width", "4"}}}};
  driver::Engine engine({.cache = path("cache")});
  int allowed = 0;
  for (bool started = false; !started; ++allowed) {
    const Monitor monitor{.started = [&] { started = true; },
                          .interrupted = [] { return false; },
                          .stepped = [](const Status&) {},
                          .reported = [](const Status&) {},
                          .poll =
                              [left = allowed]() mutable {
                                if (left-- == 0) throw UserError("stopped");
                              }};
    const std::string refusal = test::refusal([&] { train(spec, options, engine, monitor); });
    ASSERT_EQ(refusal == "stopped", !started) << refusal;
    EXPECT_EQ(std::filesystem::exists(path("run")), started);
  }
  EXPECT_GT(allowed, 3);  // Each pass over the text polls.
}

}  // namespace
}  // namespace heed::toolkit
