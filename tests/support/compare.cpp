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

testing::AssertionResult agree(const runtime::Arrays& actual, const runtime::Arrays& expected,
                               double tolerance) {
  double whole = 0;
  for (const auto& [name, array] : expected) whole += squares(array.values);
  for (const auto& [name, array] : expected) {
    if (!actual.contains(name) || actual.at(name).shape != array.shape) {
      return testing::AssertionFailure() << name << " is missing, or has another shape";
    }
    std::vector<double> errors = actual.at(name).values;
    for (std::size_t i = 0; i < errors.size(); ++i) errors[i] -= array.values[i];
    const double error = std::sqrt(squares(errors));
    const double bound = tolerance * (std::sqrt(squares(array.values)) + 0.01 * std::sqrt(whole));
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
