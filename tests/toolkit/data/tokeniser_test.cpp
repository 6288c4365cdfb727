// Tokenisers give text back as it was, before and after saving.
#include "toolkit/data/text/tokeniser.h"

#include <algorithm>

#include "tests/support/scratch.h"
#include "toolkit/data/text/learning.h"
#include "toolkit/data/text/vocabulary_file.h"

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
  return counter.learn({min_count, size});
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

TEST(Subwords, DecodeToValidText) {
  const Tokeniser subwords = learn(Unit::Subword, "a b");
  const auto byte = [&](const char* token) {
    return static_cast<Id>(std::ranges::find(subwords.tokens(), token) - subwords.tokens().begin());
  };
  EXPECT_EQ(subwords.decode(Ids{byte("<0x78>"), byte("<0x0A>"), byte("<0x0D>"), byte("<0xE4>")}),
            "x\n\r\ufffd");
}

TEST(Subwords, AreLearntFromTextWithoutSpaces) {
  std::string text;
  while (text.size() < 6000) text += "GATC";
  EXPECT_LT(learn(Unit::Subword, text, 1, 300).encode(text).size(), text.size() / 4);
}

TEST(Tokeniser, SubwordsAndCharactersKeepWhiteSpace) {
  const std::string code = "  if a:\n    b(\u00a0)\n\tc  d\re";
  for (const Unit unit : {Unit::Subword, Unit::Char}) {
    const std::string saved = learn(unit, code, 1, 1000).save();
    const Tokeniser kept = Tokeniser::load(unit, saved);
    EXPECT_EQ(kept.decode(kept.encode(" \n" + code + " \n")), code) << name(unit);
    EXPECT_EQ(kept.encode(" a\u0301\r\nb "), kept.encode(" \u00e1\nb"));
    const Tokeniser squeezed = Tokeniser::load(unit, saved, Spaces::Squeezed);
    EXPECT_EQ(squeezed.decode(squeezed.encode(code)), "if a: b( ) c d e") << name(unit);
  }
}

TEST(Tokeniser, LabelsThatDifferOnlyInCaseMustBeSettled) {
  TokenCounter counter(Unit::Tag);
  counter.add("Up up up down");
  EXPECT_THAT(test::refusal([&] { counter.learn({}); }), HasSubstr("`up` and `Up`"));
  EXPECT_THAT(counter.learn({.fold_labels = true}).encode("Up up DOWN"), ElementsAre(0, 0, 1));
  EXPECT_THAT(counter.learn({.fold_labels = false}).encode("Up up"), ElementsAre(1, 0));
}

TEST(Tokeniser, AWholeNumberIsOneLabelHoweverItIsWritten) {
  EXPECT_THAT(learn(Unit::Tag, "1 1 1.0 1.5").encode("1.0 1 1.5"), ElementsAre(0, 0, 1));
}

TEST(Tokeniser, GrowsWithoutMovingAnId) {
  TokenCounter counter(learn(Unit::Word, "a b"));
  counter.add("z z z b b c");
  EXPECT_THAT(counter.learn({}).encode("a b z c"), ElementsAre(4, 5, 6, kUnknown));
}

class VocabularyFile : public test::Scratch {
 protected:
  Tokeniser read(const std::string& text, Unit unit = Unit::Word) {
    return read_vocabulary({File(write("list", text)), ""}, unit);
  }
};

TEST_F(VocabularyFile, LosesNoWordToCountsOrSpecialIds) {
  for (const char* list :
       {"end\n7\nc\n", "end\t9\n7\t8\nc\t-0.5\n\n", "end 9\r\n7 8\r\nc 1\r\n",
        "  9 end\n  8 7\n  1 c\n", "<unk>\n<s>\nend\n7\nc\n",
        "[PAD]\n[UNK]\n[CLS]\n[SEP]\nend 9\n7\nc", "PAD\nUNK\nSOS\nEOS\nend\n7\nc"}) {
    EXPECT_THAT(read(list).encode("end 7 c"), ElementsAre(4, 5, 6)) << list;
  }
  EXPECT_THAT(read("a\t3\n \t2\n\\n\n1\n", Unit::Char).encode("a 1\na"),
              ElementsAre(4, 5, 7, 6, 4));
  EXPECT_THAT(read("class 1\nclass 2\t5\n", Unit::Label).tokens(),
              ElementsAre("class 1", "class 2"));
  EXPECT_THAT(read("[C]\n[O]\n[N]\n[F]\n").encode("[C] [F]"), ElementsAre(4, 7));
  EXPECT_THAT(read("a 50\nb c 7\n", Unit::Label).tokens(), ElementsAre("a", "b c"));
  EXPECT_THAT(test::refusal([&] { read("a\nb c\n"); }), HasSubstr("list:2: `b c` is not one word"));
}

}  // namespace
}  // namespace heed::text
