// Reading aligned files and tables.
#include "toolkit/data/text/records.h"

#include <zlib.h>

#include "tests/support/scratch.h"
#include "toolkit/data/text/lines.h"

namespace heed::text {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Records : public test::Scratch {
 protected:
  // Each as "source|target", or as its line and fault.
  static Strings read(const Source& source, Input::Kind target = Input::Kind::Text) {
    Strings records;
    RecordReader(source, {{"src"}, {"tgt", target, true}}).for_each([&](const Record& record) {
      records.push_back(record.fault.empty() ? record.fields[0] + "|" + record.fields[1]
                                             : std::to_string(record.line) + ": " + record.fault);
    });
    return records;
  }
  Strings table(const std::string& name, const std::string& text, const Strings& columns = {}) {
    return read({{write(name, text)}, columns});
  }
  std::string fault(const std::string& name, const std::string& text, const Strings& columns = {}) {
    return test::refusal([&] { table(name, text, columns); });
  }
};

TEST_F(Records, OnlyLfEndsALine) {
  EXPECT_THAT(read({{write("a", "\ufeffx\ty\r\n\"q\rr\u2028s\n\ne\u0301\n \n\n"),
                     write("b", "1\n2\n\n3")}}),
              ElementsAre("x\ty|1", "\"q\rr\u2028s|2", "e\u0301|3"));
}

TEST_F(Records, AnEmptySideIsAFaultAndShiftsNothing) {
  EXPECT_THAT(read({{write("a", "x\n\nz\n"), write("b", "1\n2\n3\n")}}),
              ElementsAre("x|1", "2: an empty side", "z|3"));
}

TEST_F(Records, QuotesInTsvAreTextUnlessASpreadsheetWroteThem) {
  EXPECT_THAT(table("t.txt", "\"a\tb\tcredit\nc\"e\td\"\nalone\n"),
              ElementsAre("\"a|b", "c\"e|d\"", "3: too few columns"));
  EXPECT_THAT(table("t.txt", "\"say \"\"hi\"\"\"\t\"two\r\nlines\"\r\nc\td\r\n"),
              ElementsAre("say \"hi\"|two\nlines", "c|d"));
  EXPECT_THAT(fault("t.txt", "a\tb\n\"Yes, sir\"\tc\n"), HasSubstr("t.txt:2: every quote"));
  EXPECT_THAT(read({.paths = {path("t.txt")}, .quotes = true}), ElementsAre("a|b", "Yes, sir|c"));
  EXPECT_THAT(read({.paths = {path("t.txt")}, .quotes = false}),
              ElementsAre("a|b", "\"Yes, sir\"|c"));
}

TEST_F(Records, ReadsCsvWithEitherDelimiter) {
  EXPECT_THAT(table("t.CSV", "\"a, b\",\"say \"\"hi\"\"\"\r\n\"two\nlines\",c; d\n,\nx\ry,z"),
              ElementsAre("a, b|say \"hi\"", "two\nlines|c; d", "x\ry|z"));
  EXPECT_THAT(table("t.csv", "Yes, I do;Ja, gern\nNo;Nein\n\"a;b\";c\n"),
              ElementsAre("Yes, I do|Ja, gern", "No|Nein", "a;b|c"));
}

TEST_F(Records, DoesNotGuess) {
  EXPECT_THAT(fault("t.csv", "May 1, 2000;2000-05-01\n"), HasSubstr("--delimiter"));
  EXPECT_THAT(read({{path("t.csv")}, {}, ';'}), ElementsAre("May 1, 2000|2000-05-01"));
  EXPECT_THAT(table("t.csv", "a,b\nyes, please,ja\n"),
              ElementsAre("a|b", "2: more columns than the first row"));
}

TEST_F(Records, ATabWithinATsvSentenceMakesNoWrongPair) {
  EXPECT_THAT(table("t.tsv", "a\tb\nc\td\te\nf\tg\t\n"),
              ElementsAre("a|b", "2: more columns than the first row", "f|g"));
  EXPECT_THAT(table("t.tsv", "a\tb\nc\td\tcredit\n", {"1", "2"}), ElementsAre("a|b", "c|d"));
}

TEST_F(Records, FindsColumnsByNumberOrName) {
  EXPECT_THAT(table("t.tsv", "a\tb\tc\n", {"3", "1"}), ElementsAre("c|a"));
  EXPECT_THAT(table("t.csv", "\ufeffMy corpus;;\n\nid; EN ;Français\n1;a;b\n", {"Français", "en"}),
              ElementsAre("b|a"));
  EXPECT_THAT(fault("t.tsv", "en\tde\na\tb\n", {"en", "fr"}), HasSubstr("first row is `en` `de`"));
  EXPECT_THAT(fault("t.tsv", "a\tb\n", {"0", "1"}), HasSubstr("counts from 1"));
}

TEST_F(Records, NamesTheLineOfAFault) {
  EXPECT_THAT(fault("t.csv", "a,b\n\"c,d\ne,f\n"), HasSubstr("t.csv:2: a quote that opens"));
  EXPECT_THAT(fault("t.csv", "a,b\n\"c,d\n\"e\",f\n"), HasSubstr("t.csv:2: a quote that opens"));
  EXPECT_THAT(fault("t.csv", "a,b\n5\" disk,d\n"), HasSubstr("t.csv:2: a stray quote"));
  EXPECT_THAT(fault("t.tsv", "a\tb\n\xed\xa0\x80\tc\n"),
              HasSubstr("t.tsv:2: this is not valid UTF-8"));
  EXPECT_THAT(fault("t.tsv", "a\0\t\0b\0\n\0"s), HasSubstr("t.tsv:1: a NUL byte, as in UTF-16"));
  EXPECT_THAT(fault("t.tsv", "a\tb\rc\td\re\tf\r"), HasSubstr("CR alone"));
  EXPECT_THAT(fault("t.tsv", "a\tb\n" + std::string(kMaxLineBytes + 1, 'x')),
              HasSubstr("t.tsv:2: the line is longer"));
}

TEST_F(Records, RefusesTruncatedGzip) {
  gzFile file = gzopen(path("t.gz").c_str(), "wb");
  gzputs(file, "a\tb\n");
  gzclose(file);
  const std::string packed = io::read_file(path("t.gz"));
  EXPECT_THAT(table("t.gz", packed), ElementsAre("a|b"));
  EXPECT_THAT(fault("t.gz", packed.substr(0, packed.size() - 5)), HasSubstr("truncated"));
  EXPECT_THAT(table("t.gz", packed + packed), ElementsAre("a|b", "a|b"));
  for (const char* more : {"c\td\n", "\x1f"})
    EXPECT_THAT(fault("t.gz", packed + more), HasSubstr("other bytes follow"));
  std::string damaged = packed;
  damaged[damaged.size() - 8] ^= 1;  // Its checksum.
  EXPECT_THAT(fault("t.gz", damaged), HasSubstr("damaged"));
}

TEST_F(Records, PassesOverAPlainHeaderAndAsksOfADoubtfulOne) {
  for (const char* header :
       {"source,target", "English,German", "Deutsch,Englisch", "0,1", "A title,\nText,Label"})
    EXPECT_THAT(table("t.csv", header + "\na,b\n"s), ElementsAre("a|b")) << header;
  EXPECT_THAT(table("t.csv", "tgt,id,src\na,1,b\n"), ElementsAre("b|a"));
  std::string rows;
  for (int i = 0; i < 12; ++i) rows += std::string(i + 1, 'a') + (i % 2 == 0 ? ",up\n" : ",down\n");
  EXPECT_THAT(fault("t.csv", "note,mood\n" + rows), HasSubstr("--header yes"));
  EXPECT_EQ(read({.paths = {path("t.csv")}, .header = true}).size(), 12);
  EXPECT_EQ(read({.paths = {path("t.csv")}, .header = false}).size(), 13);
  EXPECT_EQ(table("t.csv", "grand,up\n" + rows).size(), 13);
  EXPECT_THAT(fault("t.csv", "de,en\na,b\n"), HasSubstr("--header yes"));
}

TEST_F(Records, TitlesChooseTheColumns) {
  for (const char* text : {"target,source\nb,a\n", "id,prompt,note,completion\ns1,a,c,b\n",
                           "English,German,credit\na,b,c\n", ",Unnamed: 0,x,y\n0,0,a,b\n"})
    EXPECT_THAT(table("t.csv", text), ElementsAre("a|b")) << text;
  EXPECT_THAT(fault("t.csv", "text,question,answer\na,b,c\n"), HasSubstr("name those for"));
  for (const std::string& path :
       {write("t.csv", "en,de\nb,a\n"), write("t.jsonl", R"({"en":"b","de":"a"})")})
    EXPECT_THAT(read({.paths = {path}, .titles = {"de", "en"}}), ElementsAre("a|b"));
}

TEST_F(Records, AnIndexIsNoInput) {
  const std::string from_r = "\"q\"\t\"r\"\n\"1\"\t\"a\"\t\"b\"\n";
  EXPECT_THAT(table("t.tsv", from_r), ElementsAre("a|b"));
  EXPECT_THAT(table("t.tsv", from_r, {"r", "q"}), ElementsAre("b|a"));
  EXPECT_THAT(fault("t.tsv", "\"a \\\"b\\\"\"\t\"c\"\n"), HasSubstr("qmethod"));
  EXPECT_THAT(read({.paths = {write("t.tsv", "0\ta\tb\n1\tc\td\n")}, .format_1 = true}),
              ElementsAre("0|a", "1|c"));
  EXPECT_THAT(table("t.csv", ",ask,reply\n7,a,b\n2,c,d\n"), ElementsAre("a|b", "c|d"));
  EXPECT_THAT(fault("t.csv", "0,a,b\n1,c,d\n"), HasSubstr("--columns 2,3"));
  EXPECT_THAT(table("t.csv", "0,zero\n1,one\n"), ElementsAre("0|zero", "1|one"));
}

TEST_F(Records, ADecimalCommaMustBeDeclared) {
  Source source{{write("t.tsv", "a, b\t1,5 2\nc\t1.000,5\n")}};
  EXPECT_THAT(test::refusal([&] { read(source, Input::Kind::Numbers); }),
              HasSubstr("--decimal comma"));
  source.decimal_comma = true;
  EXPECT_THAT(read(source, Input::Kind::Numbers), ElementsAre("a, b|1.5 2", "c|1,000.5"));
}

TEST_F(Records, ReadsJsonLines) {
  EXPECT_THAT(table("t.jsonl", R"({"q": "x\n  y", "a": ["N", 2, [1.50]]}

{"a": "b", "q": "\u00e9"}
{"q": null, "a": "c"})"),
              ElementsAre("x\n  y|N 2 1.50", "é|b", "4: an empty side"));
  const std::string nested = R"({"id": 1, "translation": {"de": "ja", "en": "yes"}})";
  EXPECT_THAT(table("t.jsonl", nested, {"translation.en", "translation.de"}),
              ElementsAre("yes|ja"));
  EXPECT_THAT(fault("t.jsonl", nested), HasSubstr("`id` `translation.de` `translation.en`"));
  EXPECT_THAT(table("t.jsonl", R"({"tgt": "b", "id": 1, "src": "a"})"), ElementsAre("a|b"));
  EXPECT_THAT(table("t.jsonl", R"(["a", "b"])"), ElementsAre("a|b"));
  EXPECT_THAT(fault("t.jsonl", "{\n}"), HasSubstr("t.jsonl:1: byte"));
  EXPECT_THAT(fault("t.json", "[\n{}]"), HasSubstr("one JSON array"));
  EXPECT_THAT(fault("t.jsonl", R"([{"a": 1}, {"a": 2}])"), HasSubstr("one JSON array"));
  EXPECT_THAT(fault("t.jsonl", R"({"q": "a", "r": ["b c", "d"]})"), HasSubstr("a list of texts"));
  EXPECT_THAT(table("t.jsonl", R"({"a": "x", "b": )" + std::string(400000, '[') + "1" +
                                   std::string(400000, ']') + "}"),
              ElementsAre("x|1"));
}

TEST_F(Records, ReadsConllAsSentences) {
  const auto tagged = [&](const std::string& name, const std::string& text,
                          const Strings& columns) {
    return read({{write(name, text)}, columns}, Input::Kind::Tags);
  };
  const auto token = [](const char* start) { return start + "\t_\t_\t_\t_\t_\t_\n"s; };
  const std::string universal = "# sent_id = 1\n" + token("1-2\tim\t_\t_") +
                                token("1\tin\tin\tADP") + token("2\tdem\tder\tDET") +
                                token("2.1\tist\t_\tAUX") + "\n" + token("1\t10 000\t_\tNUM");
  EXPECT_THAT(tagged("t.conllu", universal, {}), ElementsAre("in dem|ADP DET", "10_000|NUM"));
  EXPECT_THAT(tagged("t.txt", universal, {"FORM", "3"}), ElementsAre("in dem|in der", "10_000|_"));
  EXPECT_THAT(tagged("t.txt", "-DOCSTART- -X- O\n\nEU NNP B-ORG\n# # O\n\nHi UH O\n", {}),
              ElementsAre("EU #|B-ORG O", "Hi|O"));
  EXPECT_THAT(tagged("t.tsv", "a b\tX Y\nc\tZ\n\nd\tX\n", {}),
              ElementsAre("a b|X Y", "c|Z", "d|X"));
  EXPECT_THAT(tagged("t.txt", "word\ttag\na\tX\n \tO\n\nb\tY\n", {}),
              ElementsAre("a _|X O", "b|Y"));
  EXPECT_THAT(fault("t.conll", "a\tX\nb\n"), HasSubstr("t.conll:2: this line has 1 columns"));
}

TEST_F(Records, TheByteOrderMarkOrTheFlagNamesTheEncoding) {
  const std::string wide = write("wide", "\xff\xfe\xe9\0\t\0b\0"s);
  const std::string latin = write("latin", "\xe9\t\x80\n");
  EXPECT_THAT(read({{wide}}), ElementsAre("é|b"));
  EXPECT_THAT(read({.paths = {wide}, .encoding = "cp1252"}), ElementsAre("é|b"));
  EXPECT_THAT(read({.paths = {latin}, .encoding = "cp1252"}), ElementsAre("é|€"));
  EXPECT_THAT(test::refusal([&] { read({.paths = {latin}, .encoding = "shift_jis"}); }),
              HasSubstr("latin:1: this is not valid"));
  EXPECT_THAT(test::refusal([&] { read({.paths = {latin}, .encoding = "klingon"}); }),
              HasSubstr("not `klingon`"));
  EXPECT_THAT(fault("odd",
                    "\xff\xfe"
                    "a\0\t\0b\0c"s),
              HasSubstr("not valid"));
}

TEST_F(Records, RunningTextComesWholeWhateverItsLines) {
  std::string text = "one line\n  and another\n";
  while (text.size() < 2 * kMaxLineBytes) text += text.size() < 5000 ? "word " : "字";
  std::string joined;
  RecordReader({.paths = {write("book", text)}, .window = 8}, {{"text"}})
      .for_each([&](const Record& record) {
        EXPECT_LE(record.fields[0].size(), 128);
        joined += record.fields[0];
      });
  EXPECT_TRUE(joined == text);
}

}  // namespace
}  // namespace heed::text
