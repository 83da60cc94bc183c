// joint_matrix, in each of its types, shapes and layouts. All sums are of small integers, and exact.
#include "check.hpp"

#include <sycl/ext/oneapi/matrix/matrix.hpp>

#include <cmath>

namespace experimental = sycl::ext::oneapi::experimental;
namespace intel = sycl::ext::intel::experimental::matrix;
using namespace experimental::matrix;
using precision::tf32;
using sycl::half;
using sycl::nd_item;
using sycl::nd_range;
using sycl::sub_group;
using sycl::ext::oneapi::bfloat16;

constexpr layout ROWS = layout::row_major, COLUMNS = layout::col_major, PACKED = layout::ext_intel_packed;

template <class T> using Stored = std::conditional_t<std::is_same_v<T, tf32>, float, T>;
template <class T, int R, int C> using Sums = joint_matrix<sub_group, T, use::accumulator, R, C>;

template <class T> auto global(T *pointer) {
  return sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(pointer);
}

// Bytes use their top bit, so that signs matter.
template <class T> int pattern(int row, int column, int seed) {
  int mixed = row * 37 + column * 11 + row * column + seed;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? mixed % 256 - 128 : mixed % 256;
  return mixed % 5 - 2;
}

template <class T> struct Lines {
  int count, length, stride;
  layout order;
  static constexpr int WORD = sizeof(T) < 4 ? 4 / sizeof(T) : 1;

  Lines(int rows, int columns, layout order, int padding)
      : count(order == ROWS ? rows : order == COLUMNS ? columns : rows / WORD), length(rows * columns / count),
        stride(length + padding), order(order) {}
  int size() const { return count * stride; }
  int at(int row, int column) const {
    if (order == PACKED) return row / WORD * stride + column * WORD + row % WORD;
    return order == ROWS ? row * stride + column : column * stride + row;
  }
};

template <class T> void fill(const Shared<T> &data, const Lines<T> &lines, int rows, int columns, int seed) {
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column++) data[lines.at(row, column)] = T(pattern<T>(row, column, seed));
}

// Three sub-groups each take a tile through three steps, with aligned rows and then with odd ones.
template <class TA, class TB, class TC, int M, int N, int K, int LANES, layout LA, layout LB, bool LOCAL = false>
void product(sycl::queue &q) {
  using SA = Stored<TA>;
  using SB = Stored<TB>;
  for (int padding : {16, 1}) {
    const int width = 3 * N, depth = 3 * K;
    const Lines<SA> la(M, depth, LA, padding);
    const Lines<SB> lb(depth, width, LB, padding);
    const Lines<TC> lc(M, width, padding == 1 ? COLUMNS : ROWS, padding);
    Shared<SA> a(q, la.size());
    Shared<SB> b(q, lb.size());
    Shared<TC> c(q, lc.size());
    fill(a, la, M, depth, 1), fill(b, lb, depth, width, 2), fill(c, lc, M, width, 3);
    q.submit([&](sycl::handler &h) {
       sycl::local_accessor<SA> near_a(LOCAL ? la.size() : 1, h);
       sycl::local_accessor<SB> near_b(LOCAL ? lb.size() : 1, h);
       h.parallel_for(nd_range<1>(3 * LANES, 3 * LANES), [=, a = a.get(), b = b.get(), c = c.get()](nd_item<1> item)
                                                             [[sycl::reqd_sub_group_size(LANES)]] {
         auto sg = item.get_sub_group();
         auto source = [&](auto *far, auto &near, int size) {
           if constexpr (LOCAL) {
             for (int i = item.get_local_id(0); i < size; i += 3 * LANES) near[i] = far[i];
             sycl::group_barrier(item.get_group());
             return near.template get_multi_ptr<sycl::access::decorated::no>();
           } else {
             return global(far);
           }
         };
         auto from_a = source(a, near_a, la.size());
         auto from_b = source(b, near_b, lb.size());
         const int column = sg.get_group_id()[0] * N;
         joint_matrix<sub_group, TA, use::a, M, K, LA> left;
         joint_matrix<sub_group, TB, use::b, K, N, LB> right;
         Sums<TC, M, N> sums;
         joint_matrix_load(sg, sums, global(c) + lc.at(0, column), lc.stride, lc.order);
         for (int k = 0; k < la.count * la.length / M; k += K) {
           joint_matrix_load(sg, left, from_a + la.at(0, k), la.stride);
           joint_matrix_load(sg, right, from_b + lb.at(k, column), lb.stride);
           joint_matrix_mad(sg, sums, left, right, sums);
         }
         joint_matrix_store(sg, sums, global(c) + lc.at(0, column), lc.stride, lc.order);
       });
     }).wait();
    for (int row = 0; row < M; row++) {
      for (int column = 0; column < width; column++) {
        int sum = pattern<TC>(row, column, 3);
        for (int k = 0; k < depth; k++) sum += pattern<SA>(row, k, 1) * pattern<SB>(k, column, 2);
        CHECK_EQUAL(int(c[lc.at(row, column)]), sum);
      }
    }
  }
}

#define PRODUCT(name, ...) \
  TEST(product_##name) { product<__VA_ARGS__>(q); }

PRODUCT(bfloat16, bfloat16, bfloat16, float, 16, 16, 16, 32, ROWS, ROWS)
PRODUCT(bfloat16_local, bfloat16, bfloat16, float, 16, 16, 16, 32, ROWS, ROWS, true)
PRODUCT(bfloat16_packed, bfloat16, bfloat16, float, 8, 16, 16, 16, ROWS, PACKED)
PRODUCT(bfloat16_sums, bfloat16, bfloat16, bfloat16, 8, 16, 16, 32, COLUMNS, COLUMNS)
PRODUCT(bfloat16_large, bfloat16, bfloat16, float, 32, 64, 16, 16, ROWS, PACKED, true)
PRODUCT(bfloat16_seven_rows, bfloat16, bfloat16, float, 7, 16, 16, 32, ROWS, ROWS, true)
PRODUCT(half_columns, half, half, float, 16, 16, 16, 16, COLUMNS, COLUMNS, true)
PRODUCT(half_sums, half, half, half, 8, 16, 16, 8, ROWS, ROWS)
PRODUCT(half_one_row, half, half, float, 1, 64, 32, 16, ROWS, PACKED)
PRODUCT(tf32, tf32, tf32, float, 8, 16, 8, 16, ROWS, ROWS)
PRODUCT(tf32_local, tf32, tf32, float, 8, 16, 8, 32, ROWS, COLUMNS, true)
PRODUCT(signed_bytes, int8_t, int8_t, int, 8, 16, 32, 16, ROWS, PACKED)
PRODUCT(signed_by_unsigned, int8_t, uint8_t, int, 8, 16, 32, 32, ROWS, COLUMNS, true)
PRODUCT(unsigned_by_signed, uint8_t, int8_t, int, 3, 16, 32, 16, COLUMNS, ROWS)
PRODUCT(unsigned_bytes, uint8_t, uint8_t, int, 8, 16, 32, 32, ROWS, ROWS)

// The sums of one product are rectified, counted, and become both factors of the next.
template <int LANES> void chained(sycl::queue &q) {
  const Lines<half> lines(16, 16, ROWS, 0);
  Shared<half> a(q, 256), copy(q, 256);
  Shared<float> c(q, 256);
  Shared<int> row_sums(q, 16), visits(q, LANES);
  fill(a, lines, 16, 16, 1);
  q.parallel_for(nd_range<1>(LANES, LANES), [a = a.get(), copy = copy.get(), c = c.get(), row_sums = row_sums.get(),
                                             visits =
                                                 visits.get()](nd_item<1> item) [[sycl::reqd_sub_group_size(LANES)]] {
     auto sg = item.get_sub_group();
     joint_matrix<sub_group, half, use::a, 16, 16, ROWS> left;
     joint_matrix<sub_group, half, use::b, 16, 16, ROWS> right;
     Sums<float, 16, 16> sums;
     joint_matrix_prefetch<16, 16>(sg, a, 16, ROWS, experimental::properties{experimental::prefetch_hint_L1});
     joint_matrix_fill(sg, sums, 1.0f);
     joint_matrix_load(sg, left, global(a), 16);
     joint_matrix_load(sg, right, global(a), 16);
     joint_matrix_mad(sg, sums, left, right, sums);
     intel::joint_matrix_apply(sg, sums, [&](float &x, size_t row, size_t column) {
       x = sycl::fmax(x, 0.0f) + column;
       sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(row_sums[row]) += int(x);
     });
     joint_matrix_copy(sg, sums, left);
     joint_matrix_copy(sg, sums, right);
     intel::joint_matrix_store(sg, right, global(copy), 16);
     joint_matrix_mad(sg, sums, left, right, sums);
     joint_matrix_store(sg, sums, global(c), 16, ROWS);
     int count = 0;
     joint_matrix_apply(sg, left, [&](half &) { count++; });
     visits[item.get_local_id(0)] += sycl::reduce_over_group(sg, count, sycl::plus<>());
   }).wait();
  auto first = [](int row, int column) {
    int sum = 1;
    for (int k = 0; k < 16; k++) sum += pattern<half>(row, k, 1) * pattern<half>(k, column, 1);
    return std::max(sum, 0) + column;
  };
  for (int row = 0; row < 16; row++) {
    int total = 0;
    for (int column = 0; column < 16; column++) {
      int sum = first(row, column);
      total += sum;
      CHECK_EQUAL(int(copy[row * 16 + column]), sum);
      for (int k = 0; k < 16; k++) sum += first(row, k) * first(k, column);
      CHECK_EQUAL(c[row * 16 + column], sum);
    }
    CHECK_EQUAL(row_sums[row], total);
  }
  for (int lane = 0; lane < LANES; lane++) CHECK_EQUAL(visits[lane], 256);
}

TEST(chained_16) { chained<16>(q); }
TEST(chained_32) { chained<32>(q); }

// Tiles hang over every edge. Their sums are in an array with a variable index, and their five rows
// leave the work-items with unequal shares.
template <int LANES> void checked(sycl::queue &q) {
  constexpr int TILE_ROWS = 5, ROW_COUNT = 13, WIDTH = 22, DEPTH = 26;
  const Lines<bfloat16> la(ROW_COUNT, DEPTH, ROWS, 6), lb(DEPTH, WIDTH, PACKED, 4);
  Shared<bfloat16> a(q, la.size()), b(q, lb.size());
  Shared<float> c(q, 16 * 32);
  for (int i = 0; i < la.size(); i++) a[i] = NAN;
  for (int i = 0; i < lb.size(); i++) b[i] = NAN;
  fill(a, la, ROW_COUNT, DEPTH, 1), fill(b, lb, DEPTH, WIDTH, 2);
  const int tiles = 2 + int(c[0]);
  q.parallel_for(nd_range<2>({3, LANES}, {3, LANES}), [=, a = a.get(), b = b.get(), c = c.get()](nd_item<2> item)
                                                          [[sycl::reqd_sub_group_size(LANES)]] {
     auto sg = item.get_sub_group();
     const int row = item.get_global_id(0) * TILE_ROWS;
     joint_matrix<sub_group, bfloat16, use::a, TILE_ROWS, 16, ROWS> left;
     joint_matrix<sub_group, bfloat16, use::b, 16, 16, PACKED> right;
     Sums<float, TILE_ROWS, 16> sums[4];
     for (int j = 0; j < tiles; j++) intel::joint_matrix_fill_checked(sg, sums[j], 7.0f, 11, 20, row, 16 * j);
     for (int k = 0; k < DEPTH; k += 16) {
       intel::joint_matrix_load_checked(sg, left, global(a), la.stride, la.count, la.length, row, k);
       for (int j = 0; j < tiles; j++) {
         intel::joint_matrix_load_checked(sg, right, global(b), lb.stride, lb.count, lb.length, k / 2, 32 * j);
         joint_matrix_mad(sg, sums[j], left, right, sums[j]);
       }
     }
     for (int j = 0; j < tiles; j++) {
       intel::joint_matrix_apply(sg, sums[j], [](float &x, size_t row, size_t) { x += row; });
       intel::joint_matrix_store_checked(sg, sums[j], global(c), 32, ROWS, ROW_COUNT, WIDTH, row, 16 * j);
     }
   }).wait();
  for (int row = 0; row < 16; row++) {
    for (int column = 0; column < 32; column++) {
      int sum = (row < 11 && column < 20 ? 7 : 0) + row % TILE_ROWS;
      for (int k = 0; k < DEPTH; k++) sum += pattern<bfloat16>(row, k, 1) * pattern<bfloat16>(k, column, 2);
      CHECK_EQUAL(c[row * 32 + column], row < ROW_COUNT && column < WIDTH ? sum : 0);
    }
  }
}

TEST(checked_16) { checked<16>(q); }
TEST(checked_32) { checked<32>(q); }

// A kernel that requires no sub-group size, and has no product.
TEST(transposition) {
  Shared<float> in(q, 128), out(q, 128);
  for (int i = 0; i < 128; i++) in[i] = 1 + i * 0x1p-12f;
  q.parallel_for(nd_range<1>(32, 32), [in = in.get(), out = out.get()](nd_item<1> item) {
     auto sg = item.get_sub_group();
     if (sg.get_group_id()[0] != 0) return;
     Sums<float, 8, 16> matrix;
     joint_matrix_load(sg, matrix, global(in), 16, ROWS);
     joint_matrix_apply(sg, matrix, [](float &x) { x = round_to_tf32(x); });
     joint_matrix_store(sg, matrix, global(out), 8, COLUMNS);
   }).wait();
  for (int i = 0; i < 128; i++) CHECK_EQUAL(out[i % 16 * 8 + i / 16], 1 + std::nearbyint(i / 4.0f) * 0x1p-10f);
}
