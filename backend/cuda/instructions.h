// The PTX instructions by which threads work together, and which LLVM does not choose by itself.
#pragma once

#include <array>

#include "backend/cuda/thread_code.h"

namespace heed::backend::cuda {

void block_barrier(ThreadCode& code);
// A barrier for each group of `size` consecutive threads. `size` is a power of two.
void group_barrier(ThreadCode& code, int size);
// The value of the thread whose number differs from this one's in `bit`, within the warp.
Lanes exchange_in_warp(ThreadCode& code, Lanes value, int bit);
// A bit for each thread of the warp where `condition` holds.
Int ballot(ThreadCode& code, Int condition);
Int count_bits(ThreadCode& code, Int word);

// Starts to copy `bytes`, at most 16, to shared memory, and to fill the rest of 16 with zeros.
void start_copy(ThreadCode& code, Int shared, Int global, Int bytes);
void end_batch_of_copies(ThreadCode& code);
// Waits until no more than `batches` of this thread's are unfinished.
void await_copies(ThreadCode& code, int batches);

// One thread's words of a warp's matrices, as PTX's `mma.m16n8k16` lays them out.
using Fragment = std::array<Lanes, 4>;
// Four 8 x 8 matrices of bf16. Each thread gives the address of one row.
Fragment load_matrices(ThreadCode& code, Int row, bool transposed);
void multiply_add(ThreadCode& code, const std::array<Variable, 4>& sums, const Fragment& left,
                  Lanes right_low, Lanes right_high);
std::array<Variable, 4> zero_sums(ThreadCode& code);
// Writes a warp's 16 x 8 sums to shared memory.
void store_sums(ThreadCode& code, const std::array<Variable, 4>& sums, Int corner, Int lane,
                std::int64_t row_bytes);
// Adds up the vectors that `parts` warps have written, `stride` bytes apart.
Lanes sum_parts(ThreadCode& code, Int first, int width, std::int64_t parts, std::int64_t stride);

}  // namespace heed::backend::cuda
