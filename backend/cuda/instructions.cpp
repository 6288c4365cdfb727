#include "backend/cuda/instructions.h"

#include <fmt/core.h>

namespace heed::backend::cuda {

void block_barrier(ThreadCode& code) { code.ptx("bar.sync 0;", "~{memory}"); }

void group_barrier(ThreadCode& code, int size) {
  if (size == code.launch().threads) return block_barrier(code);
  if (size == kWarp) code.ptx("bar.warp.sync -1;", "~{memory}");
  if (size > kWarp) {
    code.ptx(fmt::format("bar.sync $0, {};", size), "r,~{memory}",
             {code.operand(code.thread() / size + 1)});
  }
}

Lanes exchange_in_warp(ThreadCode& code, Lanes value, int bit) {
  std::vector<Lanes> parts(Code::count(value));
  for (int i = 0; i < parts.size(); ++i) {
    parts[i] = code.ptx(fmt::format("shfl.sync.bfly.b32 $0, $1, {}, 31, -1;", bit), "=f,f",
                        {code.lane(value, i)})[0];
  }
  return code.join(parts);
}

Int ballot(ThreadCode& code, Int condition) {
  const Lanes bits = code.ptx(
      "{ .reg .pred holds; setp.ne.u32 holds, $1, 0; vote.sync.ballot.b32 $0, holds, -1; }", "=r,r",
      {code.operand(condition)})[0];
  return code.from_id(bits) & 0xFFFFFFFFU;
}

Int count_bits(ThreadCode& code, Int word) {
  return code.from_id(code.ptx("popc.b32 $0, $1;", "=r,r", {code.operand(word)})[0]);
}

void start_copy(ThreadCode& code, Int shared, Int global, Int bytes) {
  code.ptx("cp.async.cg.shared.global [$0], [$1], 16, $2;", "r,l,r,~{memory}",
           {code.operand(shared), code.operand(global), code.operand(bytes)});
}

void end_batch_of_copies(ThreadCode& code) { code.ptx("cp.async.commit_group;", "~{memory}"); }

void await_copies(ThreadCode& code, int batches) {
  code.ptx(fmt::format("cp.async.wait_group {};", batches), "~{memory}");
}

Fragment load_matrices(ThreadCode& code, Int row, bool transposed) {
  const std::vector<Lanes> words =
      code.ptx(fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{$0, $1, $2, $3}}, [$4];",
                           transposed ? ".trans" : ""),
               "=r,=r,=r,=r,r,~{memory}", {code.operand(row)});
  return {words[0], words[1], words[2], words[3]};
}

void multiply_add(ThreadCode& code, const std::array<Variable, 4>& sums, const Fragment& left,
                  Lanes right_low, Lanes right_high) {
  const std::vector<Lanes> results = code.ptx(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, "
      "{$8, $9}, {$10, $11, $12, $13};",
      "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f",
      {left[0], left[1], left[2], left[3], right_low, right_high, sums[0].get(), sums[1].get(),
       sums[2].get(), sums[3].get()});
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i].set(results[i]);
}

std::array<Variable, 4> zero_sums(ThreadCode& code) {
  std::array<Variable, 4> sums;
  for (Variable& sum : sums) sum = code.variable(code.constant(0));
  return sums;
}

void store_sums(ThreadCode& code, const std::array<Variable, 4>& sums, Int corner, Int lane,
                std::int64_t row_bytes) {
  for (const std::size_t half : {0, 1}) {
    code.store(corner + (lane / 4 + 8 * half) * row_bytes + lane % 4 * 8,
               code.join(std::array{sums[2 * half].get(), sums[2 * half + 1].get()}), kUntagged);
  }
}

Lanes sum_parts(ThreadCode& code, Int first, int width, std::int64_t parts, std::int64_t stride) {
  Lanes sum = code.load(first, ir::Element::F32, width, kUntagged);
  for (std::int64_t part = 1; part < parts; ++part)
    sum = ir::lanes::add(sum, code.load(first + part * stride, ir::Element::F32, width, kUntagged));
  return sum;
}

}  // namespace heed::backend::cuda
