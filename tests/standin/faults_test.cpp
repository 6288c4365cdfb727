// Each mistake of a kernel faults with a message that says what and where, and its cure does not.
#include "tests/standin/fixture.h"

namespace heed::standin {
namespace {

using Faults = Standin;
using Races = Standin;

TEST_F(Faults, NameTheKernelTheThreadAndTheLineOnceAndStick) {
  launch("ld.global.u32 %r1,\t[%my_in+3892];", {2, 32});
  EXPECT_EQ(cuStreamSynchronize(stream), ERROR_ILLEGAL_ADDRESS);
  EXPECT_THAT(messages(),
              HasSubstr("kernel k, block (1,0,0), thread (19,0,0), line 25 `ld.global.u32 %r1, "
                        "[%my_in+3892]`: out of bounds: 4 bytes at offset 4096 of the 4096 bytes"));
  EXPECT_EQ(cuMemAlloc_v2(&out, 4), ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(messages(), "");
}

TEST_F(Faults, UnknownInstructions) {
  EXPECT_THAT(fault_of("frobnicate.b32 %r1, %r2;"),
              HasSubstr("`frobnicate.b32 %r1, %r2`: unknown instruction"));
  EXPECT_THAT(fault_of("add.rz.f32 %f1, %f1, %f1;"), HasSubstr("unknown instruction, with .rz"));
  EXPECT_THAT(fault_of("add.u32 %r1, %rd1, 1;"),
              HasSubstr("%rd1 does not have the instruction's type"));
  EXPECT_THAT(fault_of("add.u32 %r20, %r1, 1;"), HasSubstr("unknown name %r20"));
  EXPECT_THAT(fault_of("bra NOWHERE;"), HasSubstr("unknown label"));
  EXPECT_THAT(fault_of("trap;"), HasSubstr("the kernel trapped"));
}

TEST_F(Faults, OutOfBounds) {
  EXPECT_THAT(fault_of("st.global.u32 [%out+-4], 0;"), HasSubstr("at offset -4 of the 4096 bytes"));
  EXPECT_THAT(fault_of("ld.global.u32 %r1, [0];"), HasSubstr("neither device nor pinned memory"));
  EXPECT_THAT(fault_of("st.shared.u32 [dynamic+16], 0;", {.shared = 16}),
              HasSubstr("at offset 272 of 272 bytes of shared memory"));
  EXPECT_THAT(fault_of("ld.param.u32 %r1, [k_in+8];"), HasSubstr("of 16 bytes of parameters"));
  EXPECT_THAT(fault_of(".local .b32 depot[2]; st.local.u32 [depot+8], 0;"),
              HasSubstr("of 8 bytes of local memory"));
  EXPECT_THAT(fault_of("ld.global.u32 %r1, [primes];"), HasSubstr("in another state space"));
  cuMemFree_v2(in);
  EXPECT_THAT(fault_of("ld.global.u32 %r1, [%in];"), HasSubstr("was freed"));
}

TEST_F(Faults, Misaligned) {
  EXPECT_THAT(fault_of("ld.global.v2.u32 {%r1, %r2}, [%my_in];"), HasSubstr("misaligned: 8 bytes"));
  EXPECT_THAT(fault_of("st.shared.u32 [tile+2], 0;"), HasSubstr("misaligned: 4 bytes"));
  EXPECT_THAT(fault_of("cp.async.cg.shared.global [tile], [%in+4], 16;"),
              HasSubstr("misaligned: 16 bytes"));
}

TEST_F(Faults, UnwrittenMemory) {
  const auto unwritten = HasSubstr("read of unwritten memory");
  EXPECT_THAT(fault_of("st.global.u16 [%my_out], 0; ld.global.u32 %r1, [%my_out];"), unwritten);
  // A block does not inherit the shared memory of the one before.
  EXPECT_THAT(fault_of("setp.eq.u32 %p1, %b, 0; @%p1 st.shared.u32 [%my_tile], 0; ld.shared.u32 "
                       "%r1, [%my_tile];",
                       {2}),
              AllOf(unwritten, HasSubstr("block (1,0,0)")));
  cuMemcpyDtoDAsync_v2(in, out, 4, stream);
  EXPECT_EQ(cuStreamSynchronize(stream), SUCCESS);
  EXPECT_THAT(fault_of("ld.global.u32 %r1, [%in];"), unwritten);
}

TEST_F(Faults, DivergentBarriersAndDeadlocks) {
  EXPECT_THAT(fault_of("@%first bra OTHER; bar.sync 0; ret; OTHER: bar.sync 0;"),
              HasSubstr("divergent barrier"));
  EXPECT_THAT(fault_of("@!%first shfl.sync.idx.b32 %r1, %t, 0, 31, -1; bar.sync 0;"),
              HasSubstr("divergent barrier"));
  EXPECT_THAT(fault_of("shfl.sync.idx.b32 %r1, %t, 0, 31, 1;"), HasSubstr("not in its own mask"));
  EXPECT_THAT(
      fault_of("shr.u32 %r1, %t, 5; bar.sync %r1, 64;", {1, 64}),
      HasSubstr("deadlock: every warp waits; barrier 0 has 1 of 2 warps; barrier 1 has 1 of 2"));
  EXPECT_THAT(fault_of("@%first ret; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [tile];"),
              HasSubstr("needs the whole warp"));
}

constexpr const char* kWriteTile = "st.shared.u32 [%my_tile], %t;";

// Reads the word of the thread whose index differs in these bits.
std::string read_tile(int bits) {
  return "xor.b32 %r1, %my_tile, " + std::to_string(4 * bits) +
         "; ld.shared.u32 %r1, [%r1]; st.global.u32 [%my_out], %r1;";
}

TEST_F(Races, WithinAWarp) {
  EXPECT_THAT(
      fault_of(kWriteTile + read_tile(1)),
      HasSubstr("race: it reads offset 4 of shared memory, which block (0,0,0), thread (1,0,0) "
                "wrote at line 25 `st.shared.u32 [%my_tile], %t`; no bar.warp.sync"));
  EXPECT_THAT(fault_of("st.global.u32 [%out], %t;"), HasSubstr("no bar.warp.sync"));
  EXPECT_THAT(fault_of("ld.global.u32 %r1, [%in]; @%first st.global.u32 [%in], 1;"),
              HasSubstr("no bar.warp.sync"));
  EXPECT_THAT(run(kWriteTile + ("bar.warp.sync -1;" + read_tile(1))), ElementsAre(1));

  const std::string halves =
      "setp.lt.u32 %p1, %t, 16; selp.b32 %r2, 0xffff, 0xffff0000, %p1; bar.warp.sync %r2;";
  EXPECT_THAT(run(kWriteTile + halves + read_tile(8)), ElementsAre(8));
  EXPECT_THAT(fault_of(kWriteTile + halves + read_tile(16)), HasSubstr("no bar.warp.sync"));
}

TEST_F(Races, BetweenWarps) {
  const std::string exchange = kWriteTile + ("bar.sync 0;" + read_tile(32));
  EXPECT_THAT(run(exchange, {2, 64}), ElementsAre(32));
  EXPECT_THAT(fault_of(exchange + kWriteTile, {1, 64}), HasSubstr("no barrier lies between them"));
  // Each warp has a barrier to itself.
  EXPECT_THAT(fault_of("shr.u32 %r2, %t, 5; @%first st.shared.u32 [tile], 1; bar.sync %r2, 32; "
                       "ld.shared.u32 %r1, [tile];",
                       {1, 64}),
              HasSubstr("no barrier lies between them"));
}

TEST_F(Races, NamedBarriersOrderTheirWarpsAndExitedWarpsHoldNoneUp) {
  const std::string two_warps = "setp.ge.u32 %p1, %t, 64; @%p1 ret;";
  EXPECT_THAT(run(two_warps + kWriteTile + "bar.sync 3, 64;" + read_tile(32), {1, 256}),
              ElementsAre(32));
  EXPECT_THAT(run(two_warps + kWriteTile + "bar.sync 0;" + read_tile(33), {1, 256}),
              ElementsAre(33));
}

TEST_F(Races, NeighboursMayShareAWord) {
  EXPECT_THAT(run("cvt.u64.u32 %rd1, %t; add.u64 %rd1, %rd1, %out; st.global.u8 [%rd1], %t;"),
              ElementsAre(0x03020100));
}

TEST_F(Races, BetweenBlocks) {
  const auto unordered = HasSubstr("no release and acquire order them");
  EXPECT_THAT(fault_of("@%first st.global.u32 [%out], %b;", {2}), unordered);
  // The readers of its own block must not hide the one of another.
  EXPECT_THAT(fault_of("ld.global.u32 %r1, [%in]; bar.sync 0; setp.eq.u32 %p1, %r0, 64; @%p1 "
                       "st.global.u32 [%in], 1;",
                       {2, 64}),
              unordered);
  EXPECT_THAT(fault_of("red.relaxed.cta.global.add.u32 [%in], 1;", {2}), unordered);
  EXPECT_THAT(
      run("st.relaxed.sys.global.u32 [%out], 7; st.volatile.global.u32 [%out], 7;", {3, 64}),
      ElementsAre(7));
}

// Each of four blocks writes its words, and after a barrier of the grid reads another block's.
std::string exchange_between_blocks(const std::string& arrive, const std::string& poll,
                                    const std::string& depart = "bar.sync 0;") {
  return "st.global.u32 [%my_in], %b; bar.sync 0; @!%first bra DONE;" + arrive +
         ".global.add.u32 [counters], 1; SPIN:" + poll +
         ".global.u32 %r1, [counters]; setp.lt.u32 %p1, %r1, 4; @%p1 bra SPIN; DONE:" + depart +
         "xor.b32 %r1, %r0, 225; mad.wide.u32 %rd1, %r1, 4, %in; ld.global.u32 %r1, [%rd1];"
         "st.global.u32 [%my_out], %r1;";
}

TEST_F(Races, AGridBarrierNeedsEachOfItsParts) {
  const Shape grid{.blocks = 4, .threads = 64, .cooperative = true};
  const std::string fence = "@%first fence.acq_rel.gpu;";
  EXPECT_THAT(run(exchange_between_blocks("red.release.gpu", "ld.acquire.gpu"), grid),
              ElementsAre(3));
  EXPECT_THAT(
      run(exchange_between_blocks(fence + "red", "ld.relaxed.gpu", fence + "bar.sync 0;"), grid),
      ElementsAre(3));

  const auto unordered = HasSubstr("no release and acquire order them");
  EXPECT_THAT(fault_of(exchange_between_blocks("red.relaxed.gpu", "ld.acquire.gpu"), grid),
              unordered);
  EXPECT_THAT(fault_of(exchange_between_blocks("red.release.gpu", "ld.relaxed.gpu"), grid),
              unordered);
  EXPECT_THAT(fault_of(exchange_between_blocks("membar.cta; red", "ld.acquire.gpu"), grid),
              unordered);
  EXPECT_THAT(fault_of(exchange_between_blocks("red.release.gpu", "ld.acquire.gpu", ""), grid),
              unordered);
  EXPECT_THAT(fault_of(exchange_between_blocks("red.release.gpu", "ld.acquire.gpu"), {4, 64}),
              HasSubstr("only a cooperative launch may wait"));
  EXPECT_THAT(fault_of(exchange_between_blocks("red.release.gpu", "ld.acquire.gpu"),
                       {.blocks = 3, .threads = 64, .cooperative = true}),
              HasSubstr("deadlock: it spins"));
}

TEST_F(Races, NonCoherentLoadsOfWhatTheLaunchWrites) {
  const auto stale = HasSubstr("ld.global.nc reads what the same launch writes");
  EXPECT_THAT(fault_of("st.global.u32 [%my_in], 1; ld.global.nc.u32 %r1, [%my_in];"), stale);
  EXPECT_THAT(fault_of("ld.global.nc.u32 %r1, [%my_in]; ld.global.u32 %r1, [%my_in]; st.global.u32 "
                       "[%my_in], 1;"),
              stale);
}

TEST_F(Races, CopiesMustBeWaitedFor) {
  const std::string copy = "cp.async.ca.shared.global [%my_tile], [%my_in], 4;";
  const std::string commit = copy + "cp.async.commit_group;";
  const auto early = HasSubstr("cp.async has not been waited for");
  EXPECT_THAT(fault_of(commit + "bar.sync 0;" + read_tile(0)), early);
  EXPECT_THAT(fault_of(commit + "cp.async.wait_group 1;" + read_tile(0)), early);
  EXPECT_THAT(fault_of(copy + "cp.async.wait_group 0;" + read_tile(0)), early);
  EXPECT_THAT(fault_of(commit + "bar.sync 0; cp.async.wait_group 0;" + read_tile(1)),
              HasSubstr("no bar.warp.sync"));
  EXPECT_THAT(
      run(commit + "cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;" + read_tile(1)),
      ElementsAre(1));
}

TEST_F(Races, AProgrammaticLaunchMustWaitForWhatItReads) {
  const std::string write = "st.global.u32 [%my_out], 5;";
  const std::string read = "ld.global.u32 %r1, [%my_out];";
  const Shape early{.programmatic = true};
  launch(write);
  EXPECT_THAT(run("ld.global.u32 %r1, [%my_in]; griddepcontrol.wait;" + read, early),
              ElementsAre(5));
  launch(write);
  EXPECT_THAT(fault_of(read, early), HasSubstr("before griddepcontrol.wait"));
  // A kernel that lets the next one go before it waits shields it from nothing.
  launch(write);
  launch("griddepcontrol.wait; griddepcontrol.launch_dependents;", early);
  EXPECT_THAT(run(read, early), ElementsAre(5));
  launch(write);
  launch("griddepcontrol.launch_dependents; griddepcontrol.wait;", early);
  EXPECT_THAT(fault_of(read, early), HasSubstr("before griddepcontrol.wait"));
}

}  // namespace
}  // namespace heed::standin
