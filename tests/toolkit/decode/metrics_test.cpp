// BLEU and chrF. The expected values are those of sacreBLEU 2.6.0, with its default settings.
#include "toolkit/decode/metrics.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace heed::text {
namespace {

using enum BleuTokens;

Metrics line(std::string_view output, std::initializer_list<const char*> texts,
             BleuTokens kind = None) {
  std::vector<Reference> references;
  for (const char* text : texts) references.push_back({text, text});
  return {output, references, kind};
}

Metrics corpus(BleuTokens kind) {
  Metrics total;
  for (const auto& [output, reference] :
       {std::pair{"The cat sat on the mat, twice.", "The cat sat on a mat, twice."},
        {"他有3本书。", "他有三本书。"},
        {"", "Nothing came back."},
        {"It's 10-15 m² of “space”!", "It is 10-15 m² of space!"},
        {"yes", "no"}}) {
    total += line(output, {reference}, kind);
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
  EXPECT_NEAR(line("a b x c d", {"a b c d e f"}).bleu(), 24.736929544091932, 1e-9);
  EXPECT_EQ(line("", {"a b c d"}).bleu(), 0);
}

TEST(Metrics, Chrf) {
  EXPECT_NEAR(corpus(Standard).chrf(), 53.0244980978434, 1e-9);
  EXPECT_NEAR(line("abcdefgh", {"abc"}).chrf(), 65.56603773584906, 1e-9);
  EXPECT_EQ(line("", {"abc"}).chrf(), 0);
}

TEST(Metrics, ExactMatchAndWordAccuracy) {
  Metrics total = line("N V", {"N V"});
  total += line("N N N", {"N V N"});
  EXPECT_DOUBLE_EQ(total.exact_match(), 50);
  EXPECT_DOUBLE_EQ(total.word_accuracy(), 80);
}

TEST(Metrics, SeveralReferences) {
  Metrics total =
      line("the cat the cat sat down", {"the cat sat", "a cat and the cat sat down there now"});
  total += line("it rains", {"it is raining hard", "", "it rains a lot"});
  EXPECT_NEAR(total.bleu(), 55.83948264724184, 1e-9);
  EXPECT_NEAR(total.chrf(), 66.41379866875971, 1e-9);
  EXPECT_EQ(line("b", {"a", "b"}).exact_match(), 100);
  EXPECT_EQ(line("", {"a", ""}).exact_match(), 0);
}

// The expected values are jiwer's.
TEST(Metrics, ErrorRates) {
  EXPECT_NEAR(corpus(None).word_error_rate(), 50.0, 1e-9);
  EXPECT_NEAR(corpus(None).character_error_rate(), 37.17948717948718, 1e-9);
}

TEST(Metrics, TheTokeniserFitsTheScript) {
  for (const auto& [text, kind] : {std::pair{"Die Straße nach 北京 ist lang und schmal.", Standard},
                                   {"오늘 비가 온다", Standard},
                                   {"我用 iPhone 打电话。", Chinese},
                                   {"今日は雨が降っている。", Char},
                                   {"วันนี้ฝนตก", Char},
                                   {"12", Standard}}) {
    EXPECT_EQ(fitting_bleu_tokens(std::array{std::string_view(text)}), kind) << text;
  }
}

}  // namespace
}  // namespace heed::text
