// Tiled products of square bfloat16 matrices, written once for SYCL's joint_matrix and CUDA's wmma.
// `Warp` supplies the matrix types and operations, and DEVICE marks the code for a kernel.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int SIDE = 16, LANES = 32;

struct alignas(16) Eight {
  uint32_t pairs[4];
};

// A group computes BM by BN sums, and each of its warps WM by WN. With a depth BK, the factors pass
// through two buffers in local memory. Without, the warps read global memory.
template <int BM, int BN, int BK, int WM, int WN> struct Tiling {
  static constexpr int ROWS = BM, COLUMNS = BN, THREADS = BM / WM * (BN / WN) * LANES;
  static constexpr int A_STRIDE = BK + 8, B_STRIDE = BN + 8, BUFFER = BM * A_STRIDE + BK * B_STRIDE;
  static constexpr int LOCAL_ELEMENTS = BK ? 2 * BUFFER : 8;
  static constexpr int TM = WM / SIDE, TN = WN / SIDE;

  template <class Warp, class Pointer>
  DEVICE static void step(Warp warp, typename Warp::Sums (&sums)[TM][TN], Pointer a, int a_stride, Pointer b,
                          int b_stride) {
    typename Warp::Left left[TM];
    typename Warp::Right right[TN];
#pragma unroll
    for (int i = 0; i < TM; i++) warp.load(left[i], a + i * SIDE * a_stride, a_stride);
#pragma unroll
    for (int j = 0; j < TN; j++) warp.load(right[j], b + j * SIDE, b_stride);
#pragma unroll
    for (int i = 0; i < TM; i++)
#pragma unroll
      for (int j = 0; j < TN; j++) warp.multiply(sums[i][j], left[i], right[j]);
  }

  template <class Warp, class T>
  DEVICE static void run(Warp warp, const T *a, const T *b, float *c, int n, T *local, int thread, int group_row,
                         int group_column) {
    const int row = thread / LANES / (BN / WN) * WM, column = thread / LANES % (BN / WN) * WN;
    a += group_row * BM * n, b += group_column * BN, c += group_row * BM * n + group_column * BN;
    typename Warp::Sums sums[TM][TN];
#pragma unroll
    for (int i = 0; i < TM; i++)
#pragma unroll
      for (int j = 0; j < TN; j++) warp.clear(sums[i][j]);

    if constexpr (BK == 0) {
      for (int k = 0; k < n; k += SIDE)
        step(warp, sums, warp.global(a + row * n + k), n, warp.global(b + k * n + column), n);
    } else {
      constexpr int A_PARTS = BM * BK / 8 / THREADS, B_PARTS = BK * BN / 8 / THREADS;
      constexpr int A_ROWS = BM / A_PARTS, B_ROWS = BK / B_PARTS;
      const int a_row = thread / (BK / 8), a_column = thread % (BK / 8) * 8;
      const int b_row = thread / (BN / 8), b_column = thread % (BN / 8) * 8;
      Eight next_a[A_PARTS], next_b[B_PARTS];
      auto fetch = [&](int k) {
#pragma unroll
        for (int p = 0; p < A_PARTS; p++) next_a[p] = *(const Eight *)&a[(a_row + p * A_ROWS) * n + k + a_column];
#pragma unroll
        for (int p = 0; p < B_PARTS; p++) next_b[p] = *(const Eight *)&b[(k + b_row + p * B_ROWS) * n + b_column];
      };
      fetch(0);
      for (int k = 0; k < n; k += BK) {
        T *near_a = local + k / BK % 2 * BUFFER, *near_b = near_a + BM * A_STRIDE;
#pragma unroll
        for (int p = 0; p < A_PARTS; p++) *(Eight *)&near_a[(a_row + p * A_ROWS) * A_STRIDE + a_column] = next_a[p];
#pragma unroll
        for (int p = 0; p < B_PARTS; p++) *(Eight *)&near_b[(b_row + p * B_ROWS) * B_STRIDE + b_column] = next_b[p];
        warp.barrier();
        if (k + BK < n) fetch(k + BK);
#pragma unroll
        for (int s = 0; s < BK; s += SIDE)
          step(warp, sums, warp.local(near_a + row * A_STRIDE + s), A_STRIDE,
               warp.local(near_b + s * B_STRIDE + column), B_STRIDE);
      }
    }
#pragma unroll
    for (int i = 0; i < TM; i++)
#pragma unroll
      for (int j = 0; j < TN; j++) warp.store(sums[i][j], c + (row + i * SIDE) * n + column + j * SIDE, n);
  }
};

// Small integers, so that every sum is exact.
inline int element(uint32_t index, uint32_t seed) { return int((index * 2654435761u + seed) >> 20) % 9 - 4; }

inline std::vector<uint16_t> factor(int n, uint32_t seed) {
  std::vector<uint16_t> bits(size_t(n) * n);
  for (size_t i = 0; i < bits.size(); i++) {
    const float value = element(i, seed);
    uint32_t word;
    std::memcpy(&word, &value, sizeof word);
    bits[i] = word >> 16;
  }
  return bits;
}

constexpr uint32_t A_SEED = 1, B_SEED = 0x9e3779b9;

// Prints the best rate of several launches, if the sums along a walk over every row and column are right.
template <class Tiling, class Device> bool measure(const char *name, Device &device, int n) {
  using Clock = std::chrono::steady_clock;
  device.template multiply<Tiling>();
  device.clear();
  double best = 1e9;
  for (auto end = Clock::now() + std::chrono::milliseconds(300); best == 1e9 || Clock::now() < end;) {
    const auto start = Clock::now();
    device.template multiply<Tiling>();
    best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
  }
  const std::vector<float> sums = device.result();
  for (int row = 0; row < n; row++) {
    int column = (row * 37 + 5) % n, sum = 0;
    for (int k = 0; k < n; k++) sum += element(row * n + k, A_SEED) * element(k * n + column, B_SEED);
    if (sums[size_t(row) * n + column] != sum) return std::fprintf(stderr, "%s is wrong in row %d\n", name, row), false;
  }
  return std::printf("%s: %.4g TFLOP/s\n", name, 2e-12 * n * n * n / best), std::fflush(stdout), true;
}

template <class Device> int measure_all(int argc, char **argv) {
  const int n = argc > 1 ? std::atoi(argv[1]) : 8192;
  if (n <= 0 || n % 256 != 0) return std::fprintf(stderr, "the side must be a multiple of 256\n"), 2;
  Device device(n);
  bool right = measure<Tiling<128, 256, 32, 64, 64>>("128x256 tiles in local memory", device, n);
  right &= measure<Tiling<128, 128, 32, 64, 32>>("128x128 tiles in local memory", device, n);
  right &= measure<Tiling<128, 128, 0, 64, 64>>("64x64 tiles from global memory", device, n);
  return !right;
}
