// The safetensors and .npy readers, on good files and on broken ones.
#include <cmath>
#include <limits>

#include "runtime/random.h"
#include "tests/support/scratch.h"
#include "toolkit/data/io/npy.h"
#include "toolkit/data/io/safetensors.h"

namespace heed::io {
namespace {

using namespace std::string_literals;
using test::refusal;
using testing::ElementsAre;
using testing::HasSubstr;

std::string file_of(const std::string& header, const std::string& data) {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

std::string entry(const std::string& type, const std::string& shape, const std::string& offsets) {
  return R"({"dtype":")" + type + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

std::vector<double> values_of(const std::string& type, const std::string& data) {
  const std::size_t count = data.size() / info(runtime::find_dtype(type)).size;
  const std::string header =
      R"({"x":)" +
      entry(type, "[" + std::to_string(count) + "]", "[0," + std::to_string(data.size()) + "]") +
      "}";
  return to_doubles(parse_safetensors(file_of(header, data)).tensors.at("x"));
}

std::string npy_of(const std::string& header, const std::string& data) {
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + data;
}

class Safetensors : public test::Scratch {
 protected:
  std::string saved() const {
    write_safetensors(path("a"), {{{"b.w", runtime::make_tensor({2, 2}, {1, -2, 0.5, 4})},
                                   {"empty", runtime::make_tensor({0, 3}, {})},
                                   {"scalar", runtime::make_tensor({}, {7})}},
                                  {{"note", "é"}}});
    return read_file(path("a"));
  }
};

TEST_F(Safetensors, RoundTrips) {
  const TensorFile file = parse_safetensors(saved());
  const runtime::Tensors& arrays = file.tensors;
  EXPECT_THAT(to_doubles(arrays.at("b.w")), ElementsAre(1, -2, 0.5, 4));
  EXPECT_THAT(arrays.at("empty").shape, ElementsAre(0, 3));
  EXPECT_THAT(to_doubles(arrays.at("scalar")), ElementsAre(7));
  EXPECT_EQ(file.metadata, (std::map<std::string, std::string>{{"note", "é"}}));
}

TEST_F(Safetensors, ReadsOtherTypes) {
  EXPECT_THAT(values_of("F16", "\x00\x3c\x00\xc1\x01\x00\x00\x7c"s),
              ElementsAre(1, -2.5, 0x1p-24, std::numeric_limits<double>::infinity()));
  EXPECT_TRUE(std::isnan(values_of("F16", "\x00\x7e"s)[0]));
  EXPECT_THAT(values_of("BF16", "\x80\x3f\x20\xc0"s), ElementsAre(1, -2.5));
  EXPECT_THAT(values_of("I64", "\xfe\xff\xff\xff\xff\xff\xff\xff"s), ElementsAre(-2));
  EXPECT_THAT(values_of("BOOL", "\x01\x00"s), ElementsAre(1, 0));
}

TEST_F(Safetensors, NamesEachInconsistency) {
  const auto fault = [](const std::string& first,
                        const std::string& second = entry("U8", "[4]", "[4,8]")) {
    return refusal([&] {
      parse_safetensors(file_of(R"({"x":)" + first + R"(,"y":)" + second + "}", "12345678"));
    });
  };
  EXPECT_EQ(fault(entry("F32", "[1]", "[0,4]")), "nothing was refused");
  EXPECT_THAT(fault(entry("F32", "[2]", "[0,4]")), HasSubstr("`x`: 4 bytes do not make F32"));
  EXPECT_THAT(fault(entry("F32", "[4611686018427387905]", "[0,4]")), HasSubstr("do not make"));
  EXPECT_THAT(fault(entry("F32", "[-1]", "[0,4]")), HasSubstr("whole numbers"));
  EXPECT_THAT(fault(entry("F32", "[3]", "[0,12]")), HasSubstr("truncated"));
  EXPECT_THAT(fault(entry("F32", "[1]", "[4,0]")), HasSubstr("offsets are invalid"));
  EXPECT_THAT(fault(entry("F32", "[2]", "[0,8]")), HasSubstr("overlap"));
  EXPECT_THAT(fault(entry("U8", "[2]", "[0,2]")), HasSubstr("no tensor owns data byte 2"));
  EXPECT_THAT(fault("[]"), HasSubstr("`x` is malformed"));
  EXPECT_THAT(fault("{"), HasSubstr("not valid JSON"));
  EXPECT_THAT(refusal([] { parse_safetensors("PK\x03\x04 a pickle in a zip"); }),
              HasSubstr("not a safetensors file"));
}

TEST_F(Safetensors, AnUnknownTypeIsRefusedOnlyWhenItIsRead) {
  const TensorFile file =
      parse_safetensors(file_of(R"({"x":)" + entry("F8_E4M3", "[4]", "[0,4]") + R"(,"y":)" +
                                    entry("U8", "[1]", "[4,5]") + "}",
                                "1234\7"));
  EXPECT_THAT(to_doubles(file.tensors.at("y")), ElementsAre(7));
  EXPECT_THAT(refusal([&] { file.readable("x"); }), HasSubstr("F8_E4M3, which is not"));
}

TEST_F(Safetensors, RefusesEveryTruncation) {
  const std::string good = saved();
  for (std::size_t size = 0; size < good.size(); ++size) {
    EXPECT_THROW(parse_safetensors(good.substr(0, size)), UserError) << size;
  }
}

TEST_F(Safetensors, NoChangedByteGivesOtherValues) {
  const std::string good = saved();
  const runtime::Tensors wanted = parse_safetensors(good).tensors;
  runtime::Random random("damage", {1});
  for (int trial = 0; trial < 4000; ++trial) {
    std::string bytes = good;
    bytes[random.below(std::ssize(bytes))] = static_cast<char>(random.bits());
    runtime::Tensors got = wanted;
    refusal([&] { got = parse_safetensors(bytes).tensors; });
    for (const auto& [name, array] : wanted)
      ASSERT_EQ(to_doubles(got.at(name)), to_doubles(array)) << trial;
  }
}

TEST(Npy, ReadsBothOrders) {
  const auto read = [](const std::string& order) {
    return parse_npy(npy_of("{'descr': '|u1', 'fortran_order': " + order + ", 'shape': (2, 3), }",
                            "\1\2\3\4\5\6"));
  };
  EXPECT_THAT(read("False").shape, ElementsAre(2, 3));
  EXPECT_THAT(to_doubles(read("False")), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(to_doubles(read("True")), ElementsAre(1, 3, 5, 2, 4, 6));
}

TEST(Npy, TakesItsHeaderInAnyOrder) {
  const std::string header = R"({"shape":(2,2),"descr":"|u1","fortran_order":True})";
  EXPECT_THAT(to_doubles(parse_npy(npy_of(header, "\1\2\3\4"))), ElementsAre(1, 3, 2, 4));
}

TEST(Npy, RefusesWhatItCannotRead) {
  const std::string scalar =
      npy_of("{'descr': '<f4', 'fortran_order': False, 'shape': (), }", "\0\0\x80\x3f"s);
  EXPECT_THAT(to_doubles(parse_npy(scalar)), ElementsAre(1));
  for (std::size_t size = 0; size < scalar.size(); ++size) {
    EXPECT_THROW(parse_npy(scalar.substr(0, size)), UserError) << size;
  }
  EXPECT_THAT(refusal([] { parse_npy(npy_of("{'descr': '|O', 'shape': (1,)}", "x")); }),
              HasSubstr("dtype '|O'"));
  EXPECT_THAT(refusal([] {
                parse_npy(npy_of("{'descr': '|u1', 'shape': (1, 99999999999999999999)}", "x"));
              }),
              HasSubstr("shape is malformed"));
}

}  // namespace
}  // namespace heed::io
