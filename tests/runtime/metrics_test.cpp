// BLEU and chrF. The expected values are those of sacreBLEU 2.6.0, with its default settings.
#include "runtime/text/metrics.h"

#include <gtest/gtest.h>

#include <utility>

namespace heed::text {
namespace {

using enum BleuTokens;

Metrics corpus(BleuTokens kind) {
  Metrics total;
  for (const auto& [output, reference] :
       {std::pair{"The cat sat on the mat, twice.", "The cat sat on a mat, twice."},
        {"他有3本书。", "他有三本书。"},
        {"", "Nothing came back."},
        {"It's 10-15 m² of “space”!", "It is 10-15 m² of space!"},
        {"yes", "no"}}) {
    total += {output, reference, kind};
  }
  return total;
}

TEST(Metrics, Tokenises) {
  EXPECT_EQ(bleu_tokens("He paid $3,000.50 (or so...), didn't he? A well-known 2-1 win.", Standard),
            "He paid $ 3,000.50 ( or so . . . ) , didn't he ? A well-known 2 - 1 win .");
  EXPECT_EQ(bleu_tokens("a&amp;b &quot;x&quot; <skipped> 1.,2 .5 5. é.é", Standard),
            "a & b \" x \" 1 . , 2 . 5 5 . é . é");
  EXPECT_EQ(bleu_tokens(".5 他说：“ok—好”。1.", Chinese), ".5 他 说 ： “ ok — 好 ” 。 1.");
}

TEST(Metrics, Bleu) {
  EXPECT_NEAR(corpus(Standard).bleu(), 42.80438590764285, 1e-9);
  EXPECT_NEAR(corpus(None).bleu(), 29.61094704921827, 1e-9);
  EXPECT_NEAR(corpus(Char).bleu(), 55.30711288028938, 1e-9);
  EXPECT_NEAR(corpus(Chinese).bleu(), 41.6727851252905, 1e-9);
  EXPECT_NEAR(Metrics("a b x c d", "a b c d e f", None).bleu(), 24.736929544091932, 1e-9);
  EXPECT_EQ(Metrics("", "a b c d", None).bleu(), 0);
}

TEST(Metrics, Chrf) {
  EXPECT_NEAR(corpus(Standard).chrf(), 53.0244980978434, 1e-9);
  EXPECT_NEAR(Metrics("abcdefgh", "abc", None).chrf(), 65.56603773584906, 1e-9);
  EXPECT_EQ(Metrics("", "abc", None).chrf(), 0);
}

TEST(Metrics, ExactMatchAndWordAccuracy) {
  Metrics total("N V", "N  V", None);
  total += {"N N N", "N V N", None};
  EXPECT_DOUBLE_EQ(total.exact_match(), 50);
  EXPECT_DOUBLE_EQ(total.word_accuracy(), 80);
}

}  // namespace
}  // namespace heed::text
