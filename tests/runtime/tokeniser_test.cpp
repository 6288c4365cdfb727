// Tokenisers give text back as it was, before and after saving.
#include "runtime/text/tokeniser.h"

#include <algorithm>

#include "tests/runtime/scratch.h"

namespace heed::text {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const char* const kAwkward =
    "10 m² kʰa </s> <unk> <s> <pad> <0x41> a\u2581b \u2581 \ufeffx \"q\" \\n 안녕 ﬁ";

Tokeniser learn(Unit unit, const std::string& text, std::int64_t min_count = 1,
                std::int64_t size = 0) {
  TokenCounter counter(unit);
  counter.add(text);
  return counter.learn(min_count, size);
}

TEST(Tokeniser, EveryTokenSurvivesSavingAndStaysText) {
  for (const Unit unit : {Unit::Subword, Unit::Word, Unit::Char}) {
    const Tokeniser learnt = learn(unit, kAwkward, 1, 1000);
    const Tokeniser loaded = Tokeniser::load(unit, learnt.save());
    const Ids ids = loaded.encode(kAwkward);
    EXPECT_EQ(loaded.tokens(), learnt.tokens());
    EXPECT_EQ(ids, learnt.encode(kAwkward));
    EXPECT_GE(std::ranges::min(ids), kSpecialIds) << name(unit);
    EXPECT_EQ(loaded.decode(ids), kAwkward) << name(unit);
  }
}

TEST(Tokeniser, WordsAreRankedAndRareOnesUnknown) {
  const Tokeniser words = learn(Unit::Word, "b a c a b a d d", 2);
  EXPECT_THAT(words.tokens(), ElementsAre("<pad>", "<unk>", "<s>", "</s>", "a", "b", "d"));
  EXPECT_THAT(words.encode("d c z a"), ElementsAre(6, kUnknown, kUnknown, 4));
  EXPECT_EQ(learn(Unit::Word, "b a c a b a d d", 1, 5).size(), 5);
  EXPECT_THAT(test::refusal([] { learn(Unit::Word, "a b", 2); }), HasSubstr("--min-count"));
}

TEST(Tokeniser, LabelsHaveNoSpecialIds) {
  EXPECT_THAT(learn(Unit::Label, "very good", 2).encode("very good"), ElementsAre(0));
  EXPECT_THAT(learn(Unit::Tag, "N V V", 2).encode("N V X"), ElementsAre(1, 0, kUnknownLabel));
}

TEST(Subwords, SpellUnseenTextInBytes) {
  const Tokeniser subwords = learn(Unit::Subword, "the cat and the hat", 1, 8000);
  EXPECT_LT(subwords.size(), 400);
  EXPECT_EQ(subwords.encode("the the").size(), 2);
  EXPECT_EQ(subwords.decode(subwords.encode(kAwkward)), kAwkward);
  EXPECT_THAT(test::refusal([] { learn(Unit::Subword, "abc", 1, 100); }),
              HasSubstr("--vocab-size 100"));
}

TEST(Subwords, DecodeToOneLineOfValidText) {
  const Tokeniser subwords = learn(Unit::Subword, "a b");
  const auto byte = [&](const char* token) {
    return static_cast<Id>(std::ranges::find(subwords.tokens(), token) - subwords.tokens().begin());
  };
  EXPECT_EQ(subwords.decode(Ids{byte("<0x78>"), byte("<0x0A>"), byte("<0x0D>"), byte("<0xE4>")}),
            "x \ufffd");
}

}  // namespace
}  // namespace heed::text
