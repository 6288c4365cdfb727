// The compiled optimisers against their formulas in double precision.
#include "toolkit/train/optimiser.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace heed::toolkit {
namespace {

using Kind = OptimiserOptions::Kind;
using Vector = std::vector<double>;

constexpr double kRate = 0.05;
constexpr double kScale = 0.25;
constexpr std::array<OptimiserOptions, 5> kRecipes{{
    {},
    {.betas = {0.8, 0.98}, .epsilon = 1e-3, .weight_decay = 0.1, .clip = 0},
    {.kind = Kind::AdamW, .clip = 100},
    {.kind = Kind::Sgd},
    {.kind = Kind::Sgd, .momentum = 0.9, .weight_decay = 0.1},
}};

// The frozen one stands between the others, and the sizes are no multiple of anything.
driver::Parameters parameters() {
  const frontend::Initialiser normal{frontend::Initialiser::Kind::Normal, 0, 1};
  return {{"a", {37, 41}, "", normal}, {"frozen", {3}, "", normal, true}, {"b", {5}, "", normal}};
}

Vector trained_values(const ParameterBlock& block) {
  Vector values(block.values(0).begin(), block.values(0).end());
  values.insert(values.end(), block.values(2).begin(), block.values(2).end());
  return values;
}

struct Reference {
  Vector w, m, v;

  void update(const OptimiserOptions& options, const Vector& gradients, int count) {
    const double norm = kScale * std::sqrt(std::inner_product(gradients.begin(), gradients.end(),
                                                              gradients.begin(), 0.0));
    const double clip = options.clip > 0 ? std::min(1.0, options.clip / (norm + 1e-6)) : 1;
    const double decay = options.weight_decay.value_or(options.kind == Kind::AdamW ? 0.01 : 0);
    const auto [beta1, beta2] = options.betas;
    for (std::size_t i = 0; i < w.size(); ++i) {
      const double g =
          gradients[i] * kScale * clip + (options.kind == Kind::AdamW ? 0 : decay * w[i]);
      if (options.kind == Kind::AdamW) w[i] *= 1 - kRate * decay;
      if (options.kind == Kind::Sgd) {
        w[i] -= kRate * (m[i] = options.momentum * m[i] + g);
        continue;
      }
      m[i] = beta1 * m[i] + (1 - beta1) * g;
      v[i] = beta2 * v[i] + (1 - beta2) * g * g;
      w[i] -= kRate * m[i] / (1 - std::pow(beta1, count)) /
              (std::sqrt(v[i] / (1 - std::pow(beta2, count))) + options.epsilon);
    }
  }
};

class Optimisers : public testing::TestWithParam<std::size_t> {
 protected:
  driver::Engine engine_{{.threads = 2}};
  ParameterBlock weights_{parameters()};
  ParameterBlock gradients_{parameters()};
  Optimiser optimiser_{kRecipes[GetParam()], weights_, gradients_, engine_};
};

TEST_P(Optimisers, FollowTheirFormulasAndSkipNonFiniteGradients) {
  weights_.initialise(0);
  const float frozen = weights_.values(1)[0];
  const Vector zeros(trained_values(weights_).size());
  Reference reference{trained_values(weights_), zeros, zeros};
  for (int count = 1; count <= 4; ++count) {
    gradients_.values(2)[4] = count % 2 == 0 ? NAN : INFINITY;
    EXPECT_FALSE(optimiser_.update(kScale, kRate, count));
    gradients_.initialise(count);
    EXPECT_TRUE(optimiser_.update(kScale, kRate, count));
    reference.update(kRecipes[GetParam()], trained_values(gradients_), count);
  }
  const Vector got = trained_values(weights_);
  for (std::size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], reference.w[i], 2e-6) << i;
  EXPECT_EQ(weights_.values(1)[0], frozen);
}

INSTANTIATE_TEST_SUITE_P(All, Optimisers, testing::Range<std::size_t>(0, kRecipes.size()));

}  // namespace
}  // namespace heed::toolkit
