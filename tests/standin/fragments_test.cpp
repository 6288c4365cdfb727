// mma and ldmatrix put each element in the lane and the register that the PTX manual says.
#include <bit>

#include "tests/standin/fixture.h"

namespace heed::standin {
namespace {

using Fragments = Standin;

// Small integers are exact in bf16.
int a_at(int row, int k) { return (row * 7 + k * k * 3 + row * k) % 23 - 11; }
int b_at(int k, int column) { return (k * 5 + column * column + k * column) % 19 - 9; }
int c_at(int row, int column) { return 1000 * (row * 8 + column); }

std::uint32_t f32(int x) { return std::bit_cast<std::uint32_t>(static_cast<float>(x)); }

// The formulas are those of "Matrix Fragments for mma.m16n8k16 with floating point type".
TEST_F(Fragments, OfMma) {
  Words registers(kWords);
  Words expected;
  for (int lane = 0; lane < 32; ++lane) {
    const int group = lane >> 2;
    const int in_group = lane % 4;
    const int first = 12 * lane;
    for (int i = 0; i < 8; ++i) {
      const int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
      const int k = in_group * 2 + (i & 1) + (i < 4 ? 0 : 8);
      registers[first + i / 2] |= f32(a_at(row, k)) >> (i % 2 == 0 ? 16 : 0);
    }
    for (int i = 0; i < 4; ++i) {
      const int k = in_group * 2 + (i & 1) + (i < 2 ? 0 : 8);
      registers[first + 8 + i / 2] |= f32(b_at(k, group)) >> (i % 2 == 0 ? 16 : 0);
      const int row = i < 2 ? group : group + 8;
      const int column = in_group * 2 + (i & 1);
      int sum = c_at(row, column);
      registers[first + 4 + i] = f32(sum);
      for (int j = 0; j < 16; ++j) sum += a_at(row, j) * b_at(j, column);
      expected.push_back(f32(sum));
    }
  }
  in = upload(registers);
  EXPECT_EQ(run(R"(
      mad.wide.u32 %rd1, %t, 48, %in;
      ld.global.v4.b32 {%r1, %r2, %r3, %r4}, [%rd1];
      ld.global.v4.f32 {%f1, %f2, %f3, %f4}, [%rd1+16];
      ld.global.v2.b32 {%r5, %r6}, [%rd1+32];
      mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
          {%f1, %f2, %f3, %f4}, {%r1, %r2, %r3, %r4}, {%r5, %r6}, {%f1, %f2, %f3, %f4};
      mad.wide.u32 %rd1, %t, 16, %out;
      st.global.v4.f32 [%rd1], {%f1, %f2, %f3, %f4};)",
                {}, 128),
            expected);
}

TEST_F(Fragments, OfLdmatrix) {
  std::vector<std::uint16_t> elements(256);
  for (int i = 0; i < 256; ++i) elements[i] = i;
  in = upload(elements);
  for (const bool transposed : {false, true}) {
    // Each lane names the row that another has copied, so the rows come in reverse.
    const Words got =
        run(std::string(R"(
        mad.wide.u32 %rd1, %t, 16, %in;
        mad.lo.u32 %r5, %t, 16, dynamic;
        cp.async.cg.shared.global [%r5], [%rd1], 16; cp.async.wait_all; bar.warp.sync -1;
        mad.lo.s32 %r5, %t, -16, dynamic+496;
        ldmatrix.sync.aligned.m8n8.x4)") +
                (transposed ? ".trans" : "") + R"(.shared.b16 {%r1, %r2, %r3, %r4}, [%r5];
        mad.wide.u32 %rd1, %t, 16, %out;
        st.global.v4.b32 [%rd1], {%r1, %r2, %r3, %r4};)",
            {.shared = 512}, 128);
    for (int i = 0; i < 256; ++i) {
      const int lane = i / 8;
      const int matrix = i / 2 % 4;
      int row = lane / 4;
      int column = lane % 4 * 2 + i % 2;
      if (transposed) std::swap(row, column);
      EXPECT_EQ(got[i / 2] >> 16 * (i % 2) & 0xffff, (31 - 8 * matrix - row) * 8 + column) << i;
    }
  }
}

}  // namespace
}  // namespace heed::standin
