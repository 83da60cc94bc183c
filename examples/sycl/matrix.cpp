// A bfloat16 product with joint_matrix, in the shapes of Intel's GPUs: sub-groups of 16, tiles of
// 8 x 16 x 16, and B packed in pairs of rows. Run it with `zeolite run --as-intel`.
#include <sycl/sycl.hpp>

#include <chrono>
#include <cstdio>
#include <vector>

using namespace sycl::ext::oneapi::experimental::matrix;
using sycl::ext::oneapi::bfloat16;

// A sub-group computes DOWN by ACROSS tiles, and a group has two by two sub-groups.
constexpr int LANES = 16, M = 8, N = 16, K = 16, DOWN = 8, ACROSS = 4;

template <class T> auto global(T *pointer) {
  return sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(pointer);
}

void multiply(sycl::queue &queue, const bfloat16 *a, const bfloat16 *b, float *c, size_t n) {
  const sycl::nd_range<2> grid({n / (DOWN * M), n / (ACROSS * N) * LANES}, {2, 2 * LANES});
  queue.parallel_for(grid, [=](sycl::nd_item<2> item) [[sycl::reqd_sub_group_size(LANES)]] {
    auto sg = item.get_sub_group();
    const size_t row = item.get_global_id(0) * DOWN * M, column = item.get_global_id(1) / LANES * ACROSS * N;
    joint_matrix<sycl::sub_group, bfloat16, use::a, M, K, layout::row_major> left[DOWN];
    joint_matrix<sycl::sub_group, bfloat16, use::b, K, N, layout::ext_intel_packed> right[ACROSS];
    joint_matrix<sycl::sub_group, float, use::accumulator, M, N> sums[DOWN][ACROSS];
    for (auto &band : sums)
      for (auto &tile : band) joint_matrix_fill(sg, tile, 0.0f);
    for (size_t k = 0; k < n; k += K) {
      for (int i = 0; i < DOWN; i++) joint_matrix_load(sg, left[i], global(a) + (row + i * M) * n + k, n);
      for (int j = 0; j < ACROSS; j++) joint_matrix_load(sg, right[j], global(b) + k * n + 2 * (column + j * N), 2 * n);
      for (int i = 0; i < DOWN; i++)
        for (int j = 0; j < ACROSS; j++) joint_matrix_mad(sg, sums[i][j], left[i], right[j], sums[i][j]);
    }
    for (int i = 0; i < DOWN; i++)
      for (int j = 0; j < ACROSS; j++)
        joint_matrix_store(sg, sums[i][j], global(c) + (row + i * M) * n + column + j * N, n, layout::row_major);
  });
}

int main(int argc, char **argv) {
  const size_t n = argc > 1 ? std::atoi(argv[1]) : 1024;
  if (n == 0 || n % 128 != 0) return std::puts("The side must be a multiple of 128."), 2;
  sycl::queue queue{sycl::property::queue::in_order()};
  std::printf("Device: %s\n", queue.get_device().get_info<sycl::info::device::name>().c_str());
  if (!queue.get_device().has(sycl::aspect::ext_intel_matrix)) return std::puts("SYCL sees no matrix hardware."), 2;

  auto a_at = [](size_t row, size_t k) { return int((row * 7 + k * 3) % 11) - 5; };
  auto b_at = [](size_t k, size_t column) { return int((k * 5 + column) % 7) - 3; };
  std::vector<bfloat16> factors(2 * n * n);
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j < n; j++) {
      factors[i * n + j] = a_at(i, j);
      factors[n * n + i / 2 * 2 * n + 2 * j + i % 2] = b_at(i, j);
    }
  }
  auto *a = sycl::malloc_device<bfloat16>(2 * n * n, queue);
  auto *c = sycl::malloc_device<float>(n * n, queue);
  queue.copy(factors.data(), a, factors.size());

  double best = 1e9;
  for (int round = 0; round < 20; round++) {
    const auto start = std::chrono::steady_clock::now();
    multiply(queue, a, a + n * n, c, n);
    queue.wait();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

  std::vector<float> sums(n * n);
  queue.copy(c, sums.data(), sums.size()).wait();
  sycl::free(a, queue), sycl::free(c, queue);
  for (size_t row = 0; row < n; row++) {
    const size_t column = row * 37 % n;
    int sum = 0;
    for (size_t k = 0; k < n; k++) sum += a_at(row, k) * b_at(k, column);
    if (sums[row * n + column] != sum) return std::printf("Row %zu is wrong.\n", row), 1;
  }
  std::printf("Right, at %.1f GFLOP/s\n", 2e-9 * n * n * n / best);
}
