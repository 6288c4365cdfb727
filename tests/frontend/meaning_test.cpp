// What each construct of the language computes, against values worked out by hand.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "tests/frontend/engines.h"
#include "tests/frontend/specs.h"

namespace heed::test {
namespace {

using frontend::Mode;
using testing::DoubleNear;
using testing::Pointwise;

// The first example has x = [1, 2, 4], z = [10, 20] and ids = [2, 0, 2]. The second has lengths of
// 1, and padding that would spoil any result that read it.
runtime::Inputs two_examples() {
  return {.batch = {2, {{3, 1}, {2, 1}}},
          .tensors = {{"x", runtime::make_tensor({2, 3}, {1, 2, 4, 3, NAN, NAN})},
                      {"z", runtime::make_tensor({2, 2}, {10, 20, 5, NAN})},
                      {"ids", runtime::make_tensor({2, 3}, {2, 0, 2, 1, 99, 99})}}};
}

ir::Graph graph_of(const std::string& body, const std::string& declarations = "",
                   Mode mode = Mode::Run) {
  return check("labels V = 3\n" + declarations + "\nfn f(x: [S], z: [T], ids: [S] of V) {\n" +
               body + "\n}")
      .graph(mode);
}

struct Case {
  const char* name;
  const char* body;
  std::vector<double> expected;  // The first example's result.
  const char* declarations = "";
};

void PrintTo(const Case& test, std::ostream* out) { *out << test.name; }

const std::vector<Case> kCases = {
    {"precedence",
     "return [1 + 2 * 3, -2 ^ 2, 2 ^ 3 ^ 2, 2 ^ -1, 7 - 2 - 1, -7 % 3]",
     {7, -4, 512, 0.5, 4, 2}},
    {"comparisons",
     "a = x[1]; return [a < 2, a <= 2, a > 2, a >= 2, a == 2, a != 2]",
     {0, 1, 0, 1, 1, 0}},
    {"logic",
     "return 100 * (x > 1 and x < 4) + 10 * (x == 1 or x == 4) + (not x - 1)",
     {11, 100, 10}},
    {"powers", "return (-x) ^ 2 + (-x) ^ 3 + (x * x) ^ 0.5 + 2 ^ x", {3, 2, -28}},
    {"sum_ends_at_plus", "return sum(s) x[s] * x[s] / 3 + 100", {107}},
    {"reductions",
     "return [sum(x), mean(x), max(x), min(x), argmax(x), exp(logsumexp(log(x)))]",
     {7, 7. / 3, 4, 1, 2, 7}},
    {"reduction_over_two_lengths", "return sum(s, t) x[s] * z[t]", {210}},
    {"reduction_of_what_does_not_vary",
     "return [sum(s in S) 2, sum(i in 4) x[0] * 2, mean(i in 4) 3]",
     {6, 8, 3}},
    {"reduction_of_a_whole_sequence", "return sum(s) x[s] * x", {7, 14, 28}},
    {"argmax_takes_the_first", "y[i in 2] = argmax(j in 3) min(j, i + 1); return y == 1", {1, 0}},
    {"argmax_as_subscript", "v = [5, 7, 6] * x[0]; return v[argmax(v)] + x[argmax(s) x[s]]", {11}},
    {"positions_and_lengths",
     "y[s in S] = s + 10 * S + 100 * length(z); return y",
     {230, 231, 232}},
    {"softmax_over_a_length", "return softmax(log(x))", {1. / 7, 2. / 7, 4. / 7}},
    {"softmax_of_each_row",
     "m = [[1, 3], [2, 2]] * x[0]; y[i] = softmax(log(m[i])); return y",
     {0.25, 0.75, 0.5, 0.5}},
    {"two_indices_over_one_length",
     "y[i, j] = x[i] - x[j]; return y",
     {0, -1, -3, 1, 0, -2, 3, 2, 0}},
    {"transposed_lengths",
     "y[s, t] = x[s] + z[t]; w[t, s] = y[s, t]; return w",
     {11, 12, 14, 21, 22, 24}},
    {"transposed_square", "y[i, j] = x[i] - x[j]; w[i, j] = y[j, i]; return w[0]", {0, 1, 3}},
    {"diagonal_of_lengths", "y[i, j] = x[i] * x[j]; d[i] = y[i, i]; return d", {1, 4, 16}},
    {"transposed_features",
     "m = [[1, 2, 3], [4, 5, 6]]; y[j, i] = m[i, j]; return y",
     {1, 4, 2, 5, 3, 6}},
    {"diagonal_of_features", "m = [[1, 2], [3, 4]] * x[1]; d[i] = m[i, i]; return d", {2, 8}},
    {"matrix_products",
     "m = [[1, 2], [3, 4]] * x[0]; return (m @ m)[1] + m @ m[0] + m[0] @ m",
     {27, 43}},
    {"product_over_a_length", "m[s] = [x[s], 1]; return x @ m", {21, 7}},
    {"product_of_square_lengths",
     "m[i, j] = x[i] * (j + 1 + 0 * x[j]); return (m @ m)[0]",
     {17, 34, 51}},
    {"products_are_row_major",
     "m = [1, 2, 3, 4, 5, 6] as [2, 3]; a, b = m; return concat(b - a, m[1, 0])",
     {3, 3, 3, 4}},
    {"reshape_keeps_lengths", "m[s, i in 4] = x[s] * i; return (m as [S, 2, 2])[2, 1]", {8, 12}},
    {"split_undoes_concat",
     "a, b = split(concat(ones(A) * x[1], zeros(V))); return concat(b, a)",
     {0, 0, 0, 2, 2},
     "axis A = 2"},
    {"equal_layouts_are_equal_axes",
     "a = ones(A); return concat(a, a) + ones(2 * A) + ones(A + A * 1) + ones(1 * (2 * A))",
     {4, 4, 4, 4},
     "axis A = 2"},
    {"window", "y[s] = x[s - 1] + 10 * x[s + 2]; return y", {40, 1, 2}},
    {"window_with_an_index",
     "w = [100, 10, 1]; y[s] = sum(k) w[k] * x[s + k - 1]; return y",
     {12, 124, 240}},
    {"dilated_window", "y[s in S, k in 2] = x[2 * k + s]; return y", {1, 4, 2, 0, 4, 0}},
    {"window_of_ids",
     "table = [5, 6, 7] as [V]; y[s, k in 2] = table[ids[s + k]]; return y",
     {7, 5, 5, 7, 7, 5}},
    {"computed_positions", "y[s in S] = x[S - 1 - s] + 10 * x[2 * s]; return y", {14, 42, 1}},
    {"ends", "return [x[0], x[1], last(x), x[7], last([1, 2, 3])]", {1, 2, 4, 0, 3}},
    {"table_by_position", "table = [5, 6, 7]; y[s in S] = table[position(s)]; return y", {5, 6, 7}},
    {"ids_compared_and_chosen", "return position(where(ids == 2, 1, ids))", {1, 0, 1}},
    {"scatter", "return scatter(x, ids)", {2, 0, 5}},
    {"scatter_of_a_static_axis", "return scatter([1, 2] * x[0], [ids[0], ids[2]])", {0, 0, 3}},
    {"cross_entropy",
     "p = [1, 2, 5] * x[0] as [V]; y[i in 2] = cross_entropy(log(p), ids[position(i)]); return "
     "exp(-y)",
     {5. / 8, 1. / 8}},
    {"where_hides_its_other_side",
     "return where(x > 1, log(x - 1) + sqrt(x - 1.5) * 0, 7)",
     {7, 0, std::log(3)}},
    {"var_holds_its_last_value", "var h = 0; for s in S { h = 10 * h + x[s] }; return h", {124}},
    {"reverse_collects_in_place",
     "var h = 0; for s in reverse S { h = 10 * h + x[s]; y[s] = h }; return y + h / 1000",
     {421.421, 42.421, 4.421}},
    {"vars_update_in_order",
     "var a, b = 0, 1; for s in S { a, b = b, a + b * x[s] }; return [a, b]",
     {3, 13}},
    {"collected_value_is_readable",
     "for s in S { y[s] = x[s] + 1; w[s] = y[s] * 2 }; return w - y",
     {2, 3, 5}},
    {"nested_loops",
     "var h = 0; for t in T { for s in S { h = h + x[s]; y[t, s] = h + z[t] } }; return y",
     {11, 13, 17, 28, 30, 34}},
    {"nested_loops_over_one_length",
     "for i in S { var h = 0; for j in S { h = h + x[i] * x[j] }; y[i] = h }; return y",
     {7, 14, 28}},
    {"carried_sequence",
     "var c = x; for t in T { c = c * sum(c) + z[t] }; return c",
     {17 * 79 + 20, 24 * 79 + 20, 38 * 79 + 20}},
    {"sequence_carried_along_itself",
     "var c = zeros(S); for s in S { c = c + x * x[s] }; return c",
     {7, 14, 28}},
    {"loop_over_an_axis",
     "var h = x[0]; for i in reverse 3 { h = h * 10 + i; y[i] = h }; return y",
     {1210, 121, 12}},
    {"loop_under_an_index",
     "y[i in 2] = horner(x, i + 1); return y",
     {7, 12},
     "fn horner(x: [N], base) { var h = 0; for n in N { h = h * base + x[n] }; return h }"},
    {"var_in_an_untaken_branch",
     "var h = x[1]; for s in S { if false { h = x[s] } }; return h",
     {2}},
    {"past",
     "for s in S { y[s] = sum(past(x[s])) + 10 * length(past(s)) }; return y",
     {11, 23, 37}},
    {"past_positions",
     "for s in S { p = past(x[s]); y[s] = p[0] + 10 * last(p) + 100 * p[s - 1] }; return y",
     {11, 121, 241}},
    {"past_with_two_indices",
     "for s in S { p = past(x[s]); y[s] = sum(i, j) p[i] * p[j] * (i < j) }; return y",
     {0, 2, 14}},
    {"past_feeds_a_carry", "var h = 1; for s in S { h = sum(past(h)) + x[s] }; return h", {12}},
    {"past_of_the_nearest_loop",
     "for t in T { for s in S { y[t, s] = sum(past(x[s] * z[t])) } }; return y",
     {10, 30, 70, 20, 60, 140}},
    {"functions_as_arguments",
     "return twice(square, x, shift = 1)",
     {2, 17, 257},
     "fn square(x) { return x * x }\nfn twice(g, x, shift = 0) { return g(g(x)) + shift }"},
    {"recursion_ends_at_compile_time",
     "return power(x, 3)",
     {1, 8, 64},
     "fn power(x, n) { if n == 0 { return 1 }; return x * power(x, n - 1) }"},
    {"own_names_hide_the_library",
     "return relu(x) + log_sigmoid(0 * x) / log(2)",
     {4, 4, 4},
     "fn relu(x) { return 5 }\nfn softplus(x) { return 100 }"},
    {"tuples",
     "pair = both(x); a, _ = pair; return a + pair[1]",
     {3, 6, 12},
     "fn both(x) { return x, 2 * x }"},
};

using Meaning = testing::TestWithParam<Case>;

TEST_P(Meaning, IsAsWorkedOut) {
  const Case& test = GetParam();
  const ir::Graph graph = graph_of(test.body, test.declarations);
  const runtime::Tensor result = run(Engine::Interpreter, graph, two_examples()).at("result");
  // A result that is the same for every example is given once.
  ASSERT_THAT(result.doubles().size(),
              testing::AnyOf(test.expected.size(), 2 * test.expected.size()));
  EXPECT_THAT(result.doubles().first(test.expected.size()),
              Pointwise(DoubleNear(1e-9), test.expected));
}

TEST_P(Meaning, CompilesAndDifferentiates) {
  const ir::Graph graph = graph_of(GetParam().body, GetParam().declarations);
  const runtime::Tensors compiled = run(Engine::Jit, graph, two_examples(), true);
  for (const auto& [name, wanted] : run(Engine::Interpreter, graph, two_examples(), true)) {
    const std::span<double> got = compiled.at(name).doubles();
    ASSERT_EQ(got.size(), wanted.doubles().size()) << name;
    for (std::size_t i = 0; i < got.size(); ++i) {
      EXPECT_NEAR(got[i], wanted.doubles()[i], 1e-4 * (1 + std::abs(wanted.doubles()[i]))) << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Language, Meaning, testing::ValuesIn(kCases),
                         testing::PrintToStringParamName());

std::vector<double> output(const ir::Graph& graph, const std::string& name) {
  return to_doubles(run(Engine::Interpreter, graph, two_examples(), true).at(name));
}

TEST(Gradients, StopAtStopGradient) {
  EXPECT_THAT(output(graph_of("return x * stop_gradient(x)"), "grad.x"),
              testing::ElementsAre(1, 2, 4, 3, 0, 0));
}

TEST(Gradients, CarryNoNanFromTheUntakenSideOfWhere) {
  EXPECT_THAT(output(graph_of("return where(x > 2, log(x - 2) + sqrt(x - 2) * 0, x)"), "grad.x"),
              testing::ElementsAre(1, 1, 0.5, 1, 0, 0));
}

TEST(Loss, TermsAddUpOverEveryIndexAroundThem) {
  const ir::Graph graph = graph_of("for t in T { y[t, i in 2] = charged(z[t]) }; return 0 * y",
                                   "fn charged(a) { loss += a; return a }");
  EXPECT_THAT(output(graph, "loss"), testing::ElementsAre(2 * (10 + 20 + 5)));
}

TEST(Loss, TermsAreCountedOnceWhenARangeIsInferredFromACall) {
  const ir::Graph graph =
      graph_of("return 0 * sum(t) charged(z)[t]", "fn charged(a) { loss += 1; return a }");
  EXPECT_THAT(output(graph, "loss"), testing::ElementsAre(2 + 1));
}

TEST(Tables, RefuseARowPastTheirEnd) {
  const ir::Graph graph = graph_of("table = [5, 6]; return sum(s in S) table[position(s)]");
  EXPECT_THROW(run(Engine::Interpreter, graph, two_examples()), UserError);
  EXPECT_THROW(run(Engine::Jit, graph, two_examples()), UserError);
}

TEST(Dropout, ActsInTrainingAlone) {
  for (const Mode mode : {Mode::Run, Mode::Score, Mode::Predict}) {
    EXPECT_THAT(output(graph_of("return dropout(x, 0.9)", "", mode), "result"),
                testing::ElementsAre(1, 2, 4, 3, 0, 0));
  }
}

// Each body gives two draws over 64 ones. They should differ in about half of their places.
TEST(Dropout, DrawsAfreshAtEveryEvaluation) {
  for (const std::string body :
       {"y = [dropout(one, 0.5), dropout(one, 0.5)]", "y[i in 2] = dropout(one, 0.5)",
        "y[s in S] = dropout(one, 0.5)", "for i in 2 { y[i] = dropout(one, 0.5) }",
        "for s in S { y[s] = dropout(one, 0.5) }",
        "w[s in S] = one; for s in S { y[s] = dropout(w, 0.5)[0] }"}) {
    const ir::Graph graph =
        graph_of("one = ones(64); " + body + "; return sum(y[0] != y[1])", "", Mode::Train);
    EXPECT_THAT(output(graph, "result")[0], DoubleNear(32, 16)) << body;
  }
}

}  // namespace
}  // namespace heed::test
