// Reading aligned files and tables.
#include "runtime/text/records.h"

#include <zlib.h>

#include "tests/runtime/scratch.h"

namespace heed::text {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Strings = std::vector<std::string>;

class Records : public test::Scratch {
 protected:
  // Each as "source|target", or as its line and fault.
  static Strings read(const Source& source) {
    Strings records;
    for_each_record(source, 2, [&](const Record& record) {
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
              ElementsAre("x y|1", "\"q r s|2", "é|3"));
}

TEST_F(Records, AnEmptySideIsAFaultAndShiftsNothing) {
  EXPECT_THAT(read({{write("a", "x\n\nz\n"), write("b", "1\n2\n3\n")}}),
              ElementsAre("x|1", "2: an empty side", "z|3"));
}

TEST_F(Records, QuotesMeanNothingInTsv) {
  EXPECT_THAT(table("t.txt", "\"a\tb\tcredit\nc\td\"\nalone\n"),
              ElementsAre("\"a|b", "c|d\"", "3: too few columns"));
}

TEST_F(Records, ReadsCsvWithEitherDelimiter) {
  EXPECT_THAT(table("t.CSV", "\"a, b\",\"say \"\"hi\"\"\"\r\n\"two\nlines\",c; d\n,\nx\ry,z"),
              ElementsAre("a, b|say \"hi\"", "two lines|c; d", "x y|z"));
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
}

}  // namespace
}  // namespace heed::text
