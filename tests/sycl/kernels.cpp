// What kernels can do: groups, sub-groups, atomics and the numeric types.
#include "check.hpp"

#include <sycl/ext/oneapi/bfloat16.hpp>

#include <algorithm>
#include <cmath>
#include <complex>

using sycl::nd_item;
using sycl::nd_range;

TEST(reductions) {
  constexpr long count = 100003;
  Shared<long> sum(q, 1);
  Shared<float> largest(q, 1);
  q.parallel_for(sycl::range<1>(count), sycl::reduction(sum.get(), sycl::plus<>()),
                 sycl::reduction(largest.get(), sycl::maximum<>()),
                 [](sycl::id<1> i, auto &sum, auto &largest) {
                   sum += i[0];
                   largest.combine(i[0] % 977);
                 })
      .wait();
  CHECK_EQUAL(sum[0], count * (count - 1) / 2);
  CHECK_EQUAL(largest[0], 976);

  Shared<double> total(q, 1);
  q.parallel_for(nd_range<1>(4800, 48), sycl::reduction(total.get(), sycl::plus<>()),
                 [](nd_item<1>, auto &total) { total += 0.5; })
      .wait();
  CHECK_EQUAL(total[0], 2400);
}

TEST(local_accessors) {
  Shared<int> out(q, 24 * 24);
  q.submit([&](sycl::handler &h) {
     sycl::local_accessor<int, 2> tile({12, 12}, h);
     h.parallel_for(nd_range<2>({24, 24}, {12, 12}), [=, out = out.get()](nd_item<2> item) {
       tile[item.get_local_id()] = item.get_global_linear_id();
       sycl::group_barrier(item.get_group());
       out[item.get_global_linear_id()] = tile[item.get_local_id(1)][item.get_local_id(0)];
     });
   }).wait();
  for (int y = 0; y < 24; y++)
    for (int x = 0; x < 24; x++)
      CHECK_EQUAL(out[y * 24 + x], (y / 12 * 12 + x % 12) * 24 + x / 12 * 12 + y % 12);
}

TEST(hierarchical_kernels) {
  Shared<int> out(q, 3);
  q.submit([&](sycl::handler &h) {
     h.parallel_for_work_group(sycl::range<1>(3), sycl::range<1>(10),
                               [out = out.get()](sycl::group<1> group) {
       int ids[10];
       group.parallel_for_work_item(
           [&](sycl::h_item<1> item) { ids[item.get_local_id(0)] = item.get_global_id(0); });
       for (int id : ids) out[group.get_group_id(0)] += id;
     });
   }).wait();
  for (int group = 0; group < 3; group++) CHECK_EQUAL(out[group], 45 + 100 * group);
}

TEST(group_algorithms) {
  struct Results {
    int sum, before, seventh;
    double highest, product;
    bool any, all;
  };
  constexpr int size = 44;
  Shared<Results> out(q, 2 * size);
  q.parallel_for(nd_range<1>(2 * size, size), [out = out.get()](nd_item<1> item) {
     auto group = item.get_group();
     int i = item.get_global_id(0);
     out[i] = {sycl::reduce_over_group(group, i, sycl::plus<>()),
               sycl::exclusive_scan_over_group(group, 1, sycl::plus<>()),
               sycl::group_broadcast(group, i, 7),
               sycl::inclusive_scan_over_group(group, double(i % 50), sycl::maximum<>()),
               sycl::reduce_over_group(group, i % 11 ? 1.0 : 2.0, sycl::multiplies<>()),
               sycl::any_of_group(group, i == 50),
               sycl::all_of_group(group, i < 60)};
   }).wait();
  for (int i = 0; i < 2 * size; i++) {
    int first = i / size * size;
    CHECK_EQUAL(out[i].sum, first * size + size * (size - 1) / 2);
    CHECK_EQUAL(out[i].before, i - first);
    CHECK_EQUAL(out[i].seventh, first + 7);
    CHECK_EQUAL(out[i].highest, std::min(i, 49));
    CHECK_EQUAL(out[i].product, 16);
    CHECK_EQUAL(out[i].any, first > 0);
    CHECK_EQUAL(out[i].all, first == 0);
  }
}

template <int Size> void check_sub_groups(sycl::queue &q) {
  auto sizes = q.get_device().get_info<sycl::info::device::sub_group_sizes>();
  if (Size == 8 && std::count(sizes.begin(), sizes.end(), Size) == 0) {
    std::cerr << "skipped: the device has no sub-groups of 8\n";
    return;
  }
  struct Results {
    int size, sum, up_to, left, right, paired, third, odd;
    double reversed;
  };
  // The last sub-group is short, unless the size is 8.
  constexpr int count = 72;
  Shared<Results> out(q, count);
  q.parallel_for(nd_range<1>(count, count),
                 [out = out.get()](nd_item<1> item) [[sycl::reqd_sub_group_size(Size)]] {
     auto sub = item.get_sub_group();
     int i = item.get_global_id(0), size = sub.get_local_linear_range();
     out[i] = {size,
               sycl::reduce_over_group(sub, i, sycl::plus<>()),
               sycl::inclusive_scan_over_group(sub, 1, sycl::plus<>()),
               sycl::shift_group_left(sub, i, 1),
               sycl::shift_group_right(sub, i, 2),
               sycl::permute_group_by_xor(sub, i, 1),
               sycl::group_broadcast(sub, i, 3),
               int(sycl::ext::oneapi::group_ballot(sub, i % 2).count()),
               sycl::select_from_group(sub, double(i), size - 1 - sub.get_local_linear_id())};
   }).wait();
  for (int i = 0; i < count; i++) {
    int lane = i % Size, first = i - lane, size = std::min(Size, count - first);
    CHECK_EQUAL(out[i].size, size);
    CHECK_EQUAL(out[i].sum, first * size + size * (size - 1) / 2);
    CHECK_EQUAL(out[i].up_to, lane + 1);
    if (lane + 1 < size) CHECK_EQUAL(out[i].left, i + 1);
    if (lane >= 2) CHECK_EQUAL(out[i].right, i - 2);
    CHECK_EQUAL(out[i].paired, (i ^ 1));
    CHECK_EQUAL(out[i].third, first + 3);
    CHECK_EQUAL(out[i].odd, size / 2);
    CHECK_EQUAL(out[i].reversed, first + size - 1 - lane);
  }
}

TEST(sub_groups_of_8) { check_sub_groups<8>(q); }
TEST(sub_groups_of_16) { check_sub_groups<16>(q); }
TEST(sub_groups_of_32) { check_sub_groups<32>(q); }

template <class T> void check_atomics(sycl::queue &q) {
  using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device>;
  Shared<T> out(q, 4);
  q.parallel_for(5000, [out = out.get()](size_t i) {
     Atomic(out[0]).fetch_add(T(2));
     Atomic(out[1]).fetch_max(T(i));
     Atomic(out[2]).fetch_min(-T(i));
     T seen = Atomic(out[3]).load();
     while (!Atomic(out[3]).compare_exchange_weak(seen, seen + 1)) {}
   }).wait();
  CHECK_EQUAL(out[0], 10000);
  CHECK_EQUAL(out[1], 4999);
  CHECK_EQUAL(out[2], -4999);
  CHECK_EQUAL(out[3], 5000);
}

TEST(atomics) {
  check_atomics<int>(q);
  check_atomics<long>(q);
  check_atomics<float>(q);
  check_atomics<double>(q);
}

TEST(half_and_bfloat16) {
  using sycl::ext::oneapi::bfloat16;
  Shared<sycl::half> halves(q, 20);
  Shared<bfloat16> brains(q, 20);
  q.parallel_for(20, [halves = halves.get(), brains = brains.get()](size_t i) {
     sycl::half x = float(i);
     halves[i] = sycl::sqrt(x * x) + sycl::half(0.25f);
     brains[i] = bfloat16(float(i)) + bfloat16(256.0f);
   }).wait();
  for (int i = 0; i < 20; i++) {
    CHECK_EQUAL(float(halves[i]), i + 0.25f);
    CHECK_EQUAL(float(brains[i]), 256 + 2 * std::nearbyint(i / 2.0));
  }
}

TEST(complex_numbers_and_cmath) {
  using Complex = std::complex<double>;
  auto compute = [](size_t i) {
    Complex z(0.1 * i, 1 - 0.05 * i);
    return std::exp(z) * z / (z + 2.0) + std::sqrt(z) + std::erf(z.real()) + std::log1p(1.0 * i);
  };
  Shared<Complex> out(q, 50);
  q.parallel_for(50, [=, out = out.get()](size_t i) { out[i] = compute(i); }).wait();
  for (size_t i = 0; i < 50; i++) CHECK(std::abs(out[i] - compute(i)) < 1e-11);
}

TEST(vector_conversions) {
  Shared<sycl::int4> out(q, 1);
  q.single_task([out = out.get()] {
     sycl::float4 x = sycl::float4(0.5f, 1.5f, -2.25f, 7.0f) + out->convert<float>();
     *out = x.convert<int, sycl::rounding_mode::rtn>().swizzle<3, 2, 1, 0>();
   }).wait();
  CHECK(sycl::all(out[0] == sycl::int4(7, -3, 1, 0)));
}
