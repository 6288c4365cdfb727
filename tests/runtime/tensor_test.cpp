// Tensors of any type and layout, and the copies that make them fit for kernels.
#include "runtime/tensor.h"
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <cmath>

namespace heed::runtime {
namespace {

using testing::ElementsAre;

Tensor two_by_three() { return make_tensor({2, 3}, {1, 2, 3, 4, 5, 6}); }

TEST(Tensors, PartsShareTheirElementsAndClonesDoNot) {
  const Tensor whole = two_by_three();
  const Tensor copied = clone(whole, DType::F32);
  whole.at(1).doubles()[0] = 40;
  EXPECT_THAT(to_doubles(whole.slice(1, 0, 2)), ElementsAre(1, 2, 40, 5));
  EXPECT_THAT(to_doubles(whole.corner({1, 2})), ElementsAre(1, 2));
  EXPECT_THAT(copied.floats(), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Tensors, AreCopiedOnlyIfKernelsCouldNotReadThem) {
  const Tensor floats = clone(two_by_three(), DType::F32);
  const Tensor gapped = floats.slice(1, 0, 2);
  EXPECT_EQ(conform(gapped, DType::F32, 1).data, floats.data);
  EXPECT_THAT(gapped.view(1).strides, ElementsAre(12));
  EXPECT_THAT(conform(gapped, DType::F32, 2).floats(), ElementsAre(1, 2, 4, 5));

  Tensor transposed = floats;
  transposed.shape = {3, 2};
  transposed.strides = {4, 12};
  EXPECT_THAT(conform(transposed, DType::F32, 1).floats(), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(Tensors, ARepeatedRowIsConvertedOnce) {
  Tensor repeated = make_tensor({1, 2}, {7, 8});
  repeated.shape = {1'000'000'000'000, 2};
  repeated.strides = {0, 8};
  EXPECT_THAT(to_doubles(conform(repeated, DType::F32, 1).at(999)), ElementsAre(7, 8));
}

TEST(Tensors, PaddingThatIsNoIdBecomesZero) {
  EXPECT_THAT(to_doubles(clone(make_tensor({4}, {5, -1, NAN, 1e30}), DType::I32)),
              ElementsAre(5, 0, 0, 0));
}

TEST(Tensors, AreNeverReadAsAnotherType) {
  EXPECT_THROW(two_by_three().floats(), InternalError);
  EXPECT_THROW(two_by_three().slice(1, 0, 2).doubles(), InternalError);
}

}  // namespace

}  // namespace heed::runtime
