// Arithmetic, reductions and look-ups on tensors. Like those of tensor.h, these functions trust
// their callers to have checked types.
#pragma once

#include <cstdint>
#include <vector>

#include "frontend/tensor.h"

namespace heed::frontend {

// The operands have one type, or are scalars.
Tensor map(Space& space, ir::Function function, std::vector<Tensor> operands);
// Sums over a's last axis and b's first.
Tensor matmul(Space& space, const Tensor& a, const Tensor& b);
// Of a vector.
Tensor softmax(Space& space, const Tensor& x);
Tensor cross_entropy(Space& space, const Tensor& logits, const Tensor& id, double smoothing);
Tensor dropout(Space& space, const Tensor& x, double rate);

enum class Reduction : std::uint8_t { Sum, Mean, Max, Min, LogSumExp, Argmax };

// `over` is bound. Argmax takes one index, and gives an id of a static axis or else a position.
Tensor reduce(Space& space, Reduction kind, const Tensor& x, const Indices& over);
// Over all of x's own axes.
Tensor reduce_all(Space& space, Reduction kind, const Tensor& x);
// The sum of a * b over `over`, as one contraction.
Tensor sum_of_products(Space& space, const Tensor& a, const Tensor& b, const Indices& over);

// x where `index` equals the scalar `wanted`, or zero if it never does.
Tensor where_equal(Space& space, const Tensor& x, const Index& index, const Tensor& wanted);

// These act on the first axis, and take scalar subscripts.
// Of a static axis; a row outside the table is a run-time error.
Tensor gather(Space& space, const Tensor& table, const Tensor& row);
// Of a length; zero outside the sequence.
Tensor pick(Space& space, const Tensor& x, const Tensor& place);
// y[s] = x[s + offset], or zero outside the sequence.
Tensor shift(Space& space, Tensor x, std::int64_t offset);
Tensor end_of(Space& space, Tensor x, bool first);
// y[v] is the sum of the x[i] for which ids[i] is v.
Tensor scatter(Space& space, const Tensor& x, const Tensor& ids);

// x at every step of `loop` up to this one, along a new first axis.
Tensor past(Space& space, const Tensor& x, const Index& loop);

}  // namespace heed::frontend
