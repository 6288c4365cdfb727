#include "tests/support/compare.h"

#include <cmath>
#include <cstdlib>
#include <numeric>

namespace heed::test {
namespace {

double squares(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

}  // namespace

testing::AssertionResult agree(const runtime::Tensors& actual, const runtime::Tensors& expected,
                               double tolerance) {
  double whole = 0;
  for (const auto& [name, array] : expected) whole += squares(to_doubles(array));
  for (const auto& [name, array] : expected) {
    if (!actual.contains(name) || actual.at(name).shape != array.shape) {
      return testing::AssertionFailure() << name << " is missing, or has another shape";
    }
    std::vector<double> errors = to_doubles(actual.at(name));
    const std::vector<double> wanted = to_doubles(array);
    for (std::size_t i = 0; i < errors.size(); ++i) errors[i] -= wanted[i];
    const double error = std::sqrt(squares(errors));
    const double bound = tolerance * (std::sqrt(squares(wanted)) + 0.01 * std::sqrt(whole));
    if (!std::isfinite(error) || error > bound)
      return testing::AssertionFailure() << name << " is off by " << error << ", over " << bound;
  }
  return testing::AssertionSuccess();
}

std::vector<std::uint32_t> seeds(std::uint32_t count) {
  const char* wanted = std::getenv("HEED_SEEDS");
  std::vector<std::uint32_t> all(wanted != nullptr ? std::stoul(wanted) : count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace heed::test
