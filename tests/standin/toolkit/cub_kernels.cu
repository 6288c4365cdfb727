// CUB's reductions and scans: code that was written for real cards by others, and compiled by nvcc.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

constexpr int kThreads = 128;

template <class T, cub::BlockReduceAlgorithm Algorithm>
__device__ void block_sum(int* out, const int* in) {
  using Reduce = cub::BlockReduce<T, kThreads, Algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  const T sum = Reduce(storage).Sum(T(in[blockIdx.x * kThreads + threadIdx.x]));
  if (threadIdx.x == 0) out[blockIdx.x] = int(sum);
}

template <class T, cub::BlockScanAlgorithm Algorithm>
__device__ void block_scan(int* out, const int* in) {
  using Scan = cub::BlockScan<T, kThreads, Algorithm>;
  __shared__ typename Scan::TempStorage storage;
  const int i = blockIdx.x * kThreads + threadIdx.x;
  T sum;
  Scan(storage).InclusiveSum(T(in[i]), sum);
  out[i] = int(sum);
}

// A width that is a power of two shuffles, and any other goes through shared memory.
template <class T, int Width>
__device__ void warp_sum(int* out, const int* in) {
  using Reduce = cub::WarpReduce<T, Width>;
  __shared__ typename Reduce::TempStorage storage[kThreads / Width];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const T sum = Reduce(storage[threadIdx.x / Width]).Sum(T(in[i]));
  if (i % Width == 0) out[i / Width] = int(sum);
}

template <class T, int Width>
__device__ void warp_scan(int* out, const int* in) {
  using Scan = cub::WarpScan<T, Width>;
  __shared__ typename Scan::TempStorage storage[kThreads / Width];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  T sum;
  Scan(storage[threadIdx.x / Width]).InclusiveSum(T(in[i]), sum);
  out[i] = int(sum);
}

#define KERNEL(name, ...) \
  extern "C" __global__ void name(int* out, const int* in) { __VA_ARGS__(out, in); }

KERNEL(sum_by_warps, block_sum<int, cub::BLOCK_REDUCE_WARP_REDUCTIONS>)
KERNEL(sum_by_raking, block_sum<float, cub::BLOCK_REDUCE_RAKING>)
KERNEL(sum_commutative, block_sum<double, cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>)
KERNEL(sum_of_8, warp_sum<float, 8>)
KERNEL(sum_of_7, warp_sum<int, 7>)
KERNEL(scan_by_warps, block_scan<long long, cub::BLOCK_SCAN_WARP_SCANS>)
KERNEL(scan_by_raking, block_scan<float, cub::BLOCK_SCAN_RAKING>)
KERNEL(scan_memoized, block_scan<int, cub::BLOCK_SCAN_RAKING_MEMOIZE>)
KERNEL(scan_of_16, warp_scan<int, 16>)
KERNEL(scan_of_7, warp_scan<int, 7>)
