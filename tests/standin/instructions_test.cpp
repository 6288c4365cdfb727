// Instructions give the values that the PTX manual defines, whichever lanes execute them.
#include <bit>

#include "tests/standin/fixture.h"

namespace heed::standin {
namespace {

struct Case {
  const char* code;  // Leaves its result in %r1.
  std::uint32_t expected;
};

std::uint32_t bits(float x) { return std::bit_cast<std::uint32_t>(x); }

class Instructions : public Standin {
 protected:
  // A whole warp and a part of one take different paths through the handlers.
  void check(std::initializer_list<Case> cases) {
    for (const auto& [code, expected] : cases) {
      EXPECT_THAT(run(std::string(code) + "; st.global.b32 [%my_out], %r1;", {.threads = 35}, 35),
                  Each(expected))
          << code;
    }
  }
};

TEST_F(Instructions, Integers) {
  check({
      {"mad.lo.s32 %r1, -3, 5, 1", -14U},
      {"mul.hi.u32 %r1, 0x80000000, 6", 3},
      {"mul.hi.s32 %r1, 0x80000000, 6", -3U},
      {"mul.wide.s32 %rd1, -2, 0x7fffffff; mov.b64 {%r2, %r1}, %rd1", -1U},
      {"mul.wide.u16 %r1, 0xffff, 0xffff", 0xfffe0001},
      {"mul.hi.u64 %rd1, -1, 5; cvt.u32.u64 %r1, %rd1", 4},
      {"div.s32 %r1, -7, 2", -3U},
      {"rem.s32 %r1, -7, 2", -1U},
      {"div.s32 %r1, 0x80000000, -1", 0x80000000},
      {"div.u64 %rd1, 0x500000000, 0x100000000; cvt.u32.u64 %r1, %rd1", 5},
      {"min.s32 %r1, -1, 1", -1U},
      {"min.u32 %r1, -1, 1", 1},
      {"abs.s32 %r1, -9", 9},
      {"shl.b32 %r1, 1, 32", 0},
      {"shr.s32 %r1, -8, 40", -1U},
      {"shr.u32 %r1, -8, 40", 0},
      {"add.s16 %rs1, 0xffff, 3; shr.u16 %rs1, %rs1, 1; cvt.u32.u16 %r1, %rs1", 1},
      {"bfe.u32 %r1, 0xabcd, 4, 8", 0xbc},
      {"bfe.s32 %r1, 0xabcd, 4, 8", 0xffffffbc},
      {"bfi.b32 %r1, 0xff, 0xa00b, 4, 4", 0xa0fb},
      {"prmt.b32 %r1, 0x03020180, 0x07060504, 0x7418", 0x070401ff},
      {"shf.l.wrap.b32 %r1, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 %r1, 5, 9, 33", 9},
      {"popc.b64 %r1, 0x100000003", 3},
      {"clz.b32 %r1, 1", 31},
      {"brev.b32 %r1, 1", 0x80000000},
      {"bfind.u32 %r1, 9", 3},
  });
}

TEST_F(Instructions, Floats) {
  check({
      // (1 + 2^-12)^2 - (1 + 2^-11) is zero unless the product is not rounded.
      {"fma.rn.f32 %r1, 0f3F800800, 0f3F800800, 0fBF801000", bits(0x1p-24F)},
      {"add.f32 %r1, 0f00000001, 0f00000001", 2},
      {"add.ftz.f32 %r1, 0f00000001, 0f00000001", 0},
      {"mul.rn.ftz.f32 %r1, 0f80800000, 0f3F000000", 0x80000000},
      {"sub.f32 %r1, 0f7F800000, 0f7F800000", 0x7fffffff},
      {"max.f32 %r1, 0f7FC00000, 0fBF800000", bits(-1)},
      {"max.NaN.f32 %r1, 0f7FC00000, 0fBF800000", 0x7fffffff},
      {"min.f32 %r1, 0f00000000, 0f80000000", 0x80000000},
      {"copysign.f32 %r1, 0fBF800000, 0f40000000", bits(-2)},
      {"div.full.f32 %r1, 0f7F000000, 0f7F000000", bits(1)},
      {"div.approx.f32 %r1, 0f7F000000, 0f7F000000", 0},
      {"rcp.approx.ftz.f32 %r1, 0f40800000", bits(0.25)},
      {"sqrt.approx.f32 %r1, 0f40800000", bits(2)},
      {"ex2.approx.ftz.f32 %r1, 0f40400000", bits(8)},
      {"lg2.approx.f32 %r1, 0f41000000", bits(3)},
      {"tanh.approx.f32 %r1, 0fFF800000", bits(-1)},
      {"div.rn.f64 %fd1, 0d3FF0000000000000, 0d4008000000000000; cvt.rn.f32.f64 %r1, %fd1",
       bits(1.0F / 3)},
  });
}

TEST_F(Instructions, ConversionsAndComparisons) {
  check({
      {"cvt.rn.bf16.f32 %rs1, 0f3F808000; cvt.u32.u16 %r1, %rs1", 0x3f80},
      {"cvt.rn.bf16.f32 %rs1, 0f3F818000; cvt.f32.bf16 %r1, %rs1", 0x3f820000},
      {"cvt.rn.bf16x2.f32 %r1, 0f3F800000, 0f40000000", 0x3f804000},
      {"cvt.rzi.s32.f32 %r1, 0fC0200000", -2U},
      {"cvt.rni.s32.f32 %r1, 0f40200000", 2},
      {"cvt.rzi.s32.f32 %r1, 0f7F000000", 0x7fffffff},
      {"cvt.rzi.u32.f32 %r1, 0fC0200000", 0},
      {"cvt.rzi.s32.f32 %r1, 0f7FC00000", 0},
      {"cvt.rmi.f32.f32 %r1, 0fC0200000", bits(-3)},
      {"cvt.sat.f32.f32 %r1, 0f40200000", bits(1)},
      {"cvt.rn.f32.u32 %r1, -1", bits(0x1p32F)},
      {"cvt.rn.f32.s64 %r1, -3", bits(-3)},
      {"mov.b32 %r2, 0x180; cvt.s32.s8 %r1, %r2", -128U},
      {"cvt.s64.s32 %rd1, -5; mov.b64 {_, %r1}, %rd1", -1U},
      {"mov.b32 %r1, {0x1234, 0xabcd}", 0xabcd1234},
      {"setp.lt.s32 %p1, -1, 0; selp.b32 %r1, 1, 2, %p1", 1},
      {"setp.lt.u32 %p1, -1, 0; selp.b32 %r1, 1, 2, %p1", 2},
      {"setp.ne.f32 %p1, 0f7FC00000, 0f00000000; selp.b32 %r1, 1, 2, %p1", 2},
      {"setp.neu.f32 %p1, 0f7FC00000, 0f00000000; selp.b32 %r1, 1, 2, %p1", 1},
      {"mov.pred %p1, 1; xor.pred %p1, %p1, -1; selp.b32 %r1, 1, 2, %p1", 2},
  });
}

TEST_F(Instructions, StateSpacesAndScopes) {
  check({
      {"ld.const.u32 %r1, [primes+8]", 5},
      {"ld.global.u32 %r1, [counters+12]", 0},
      {"ld.global.nc.v4.u32 {%r2, %r3, %r4, %r1}, [%in+16]", 7},
      {"ld.global.s8 %rd1, [%in+1020]; mov.b64 {_, %r1}, %rd1", -1U},
      {"st.shared.u32 [%my_tile], 9; cvt.u64.u32 %rd1, %my_tile; cvta.shared.u64 %rd1, %rd1; "
       "ld.u32 %r1, [%rd1]",
       9},
      {".local .align 4 .b8 depot[8]; st.local.u32 [depot+4], %t; cvta.local.u64 %rd1, depot; "
       "ld.u32 %r1, [%rd1+4]; sub.u32 %r1, %r1, %t",
       0},
      {"mov.b32 %r1, 1; { .reg .b32 %r1; mov.b32 %r1, 2; bra END; END: } { bra END; END: }", 1},
  });
}

TEST_F(Instructions, LanesLeaveALoopOneByOneAndMeetAgain) {
  const Words sums = run(R"(
      mov.u32 %r1, 0; mov.u32 %r2, 0;
    LOOP:
      add.u32 %r1, %r1, %r2; add.u32 %r2, %r2, 1;
      setp.le.u32 %p1, %r2, %t;
      @%p1 bra LOOP;
      shfl.sync.bfly.b32 %r1, %r1, 31, 31, -1;
      st.global.u32 [%my_out], %r1;)",
                         {}, 32);
  for (std::uint32_t t = 0; t < 32; ++t) EXPECT_EQ(sums[31 - t], t * (t + 1) / 2);
}

TEST_F(Instructions, ShufflesVotesAndReductions) {
  const auto lanes = [&](const std::string& code) {
    const Words all = run(code + "; st.global.u32 [%my_out], %r1;", {}, 32);
    return Words{all[0], all[7], all[8], all[31]};
  };
  EXPECT_THAT(lanes("shfl.sync.down.b32 %r1, %t, 1, 31, -1"), ElementsAre(1, 8, 9, 31));
  EXPECT_THAT(lanes("shfl.sync.down.b32 %r1, %t, 1, 0x181f, -1"), ElementsAre(1, 7, 9, 31));
  EXPECT_THAT(lanes("shfl.sync.up.b32 %r1, %t, 1, 0x1800, -1"), ElementsAre(0, 6, 8, 30));
  EXPECT_THAT(lanes("shfl.sync.idx.b32 %r1, %t, 2, 0x181f, -1"), ElementsAre(2, 2, 10, 26));
  EXPECT_THAT(lanes("setp.lt.u32 %p1, %t, 3; vote.sync.ballot.b32 %r1, %p1, -1"), Each(7));
  EXPECT_THAT(lanes("sub.s32 %r2, %t, 4; redux.sync.min.s32 %r1, %r2, -1"), Each(-4U));
  EXPECT_THAT(lanes("setp.lt.u32 %p1, %t, 8; selp.b32 %r2, 0xff, 0xffffff00, %p1; "
                    "redux.sync.add.u32 %r1, %t, %r2"),
              ElementsAre(28, 28, 468, 468));
}

TEST_F(Instructions, Atomics) {
  cuMemsetD8Async(out, 0, 12, stream);
  EXPECT_THAT(run(R"(red.global.add.u32 [%out], 2;
                     atom.global.max.s32 %r1, [%out+4], %t;
                     atom.global.add.f32 %f1, [%out+8], 0f3F800000;)",
                  {3, 64}, 3),
              ElementsAre(384, 63, bits(192)));
}

TEST_F(Instructions, CopiesFillWithZerosAndMayReadNothing) {
  EXPECT_THAT(run(R"(cp.async.cg.shared.global [tile], [%in+16], 16, 8;
                     cp.async.ca.shared.global [tile+16], [%in+-4096], 4, 0;
                     cp.async.commit_group; cp.async.wait_group 0;
                     ld.shared.v4.u32 {%r1, %r2, %r3, %r4}, [tile];
                     ld.shared.u32 %r4, [tile+16];
                     st.global.v4.u32 [%out], {%r1, %r2, %r3, %r4};)",
                  {1, 1}, 4),
              ElementsAre(4, 5, 0, 0));
}

TEST_F(Instructions, AFaultyCardMiscomputes) {
  restart("MISCOMPUTE", "1");
  EXPECT_THAT(run("add.f32 %f1, 0f3F800000, 0f3F800000; st.global.f32 [%out], %f1;", {1, 1}),
              ElementsAre(bits(2.125)));
}

}  // namespace
}  // namespace heed::standin
