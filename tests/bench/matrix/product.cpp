// The products of product.hpp, with joint_matrix.
#include <sycl/sycl.hpp>

#define DEVICE
#include "product.hpp"

using namespace sycl::ext::oneapi::experimental::matrix;
using sycl::access::address_space;
using sycl::access::decorated;
using sycl::ext::oneapi::bfloat16;

struct Warp {
  using Left = joint_matrix<sycl::sub_group, bfloat16, use::a, SIDE, SIDE, layout::row_major>;
  using Right = joint_matrix<sycl::sub_group, bfloat16, use::b, SIDE, SIDE, layout::row_major>;
  using Sums = joint_matrix<sycl::sub_group, float, use::accumulator, SIDE, SIDE>;
  sycl::nd_item<2> item;

  template <class T> auto global(T *p) {
    return sycl::address_space_cast<address_space::global_space, decorated::no>(p);
  }
  template <class T> auto local(T *p) { return sycl::address_space_cast<address_space::local_space, decorated::no>(p); }
  template <class M, class P> void load(M &m, P from, int stride) {
    joint_matrix_load(item.get_sub_group(), m, from, stride);
  }
  void store(Sums &m, float *to, int stride) {
    joint_matrix_store(item.get_sub_group(), m, global(to), stride, layout::row_major);
  }
  void clear(Sums &m) { joint_matrix_fill(item.get_sub_group(), m, 0.0f); }
  void multiply(Sums &c, Left &a, Right &b) { joint_matrix_mad(item.get_sub_group(), c, a, b, c); }
  void barrier() { sycl::group_barrier(item.get_group()); }
};

struct Device {
  sycl::queue q{sycl::gpu_selector_v, sycl::property::queue::in_order()};
  int n;
  bfloat16 *a = upload(A_SEED), *b = upload(B_SEED);
  float *c = sycl::malloc_device<float>(size_t(n) * n, q);

  Device(int n) : n(n) {}

  bfloat16 *upload(uint32_t seed) {
    const auto bits = factor(n, seed);
    auto *copy = sycl::malloc_device<bfloat16>(bits.size(), q);
    q.memcpy(copy, bits.data(), 2 * bits.size()).wait();
    return copy;
  }

  void clear() { q.memset(c, 0xff, sizeof(float) * n * n).wait(); }

  template <class Tiling> void multiply() {
    q.submit([&](sycl::handler &h) {
       sycl::local_accessor<Eight> local(Tiling::LOCAL_ELEMENTS / 8, h);
       const sycl::range<2> groups(n / Tiling::ROWS, n / Tiling::COLUMNS), size(1, Tiling::THREADS);
       h.parallel_for(sycl::nd_range<2>(groups * size, size),
                      [local, a = a, b = b, c = c, n = n](sycl::nd_item<2> item) [[sycl::reqd_sub_group_size(LANES)]] {
                        Tiling::run(Warp{item}, a, b, c, n, (bfloat16 *)&local[0], item.get_local_id(1),
                                    item.get_group(0), item.get_group(1));
                      });
     }).wait();
  }

  std::vector<float> result() {
    std::vector<float> sums(size_t(n) * n);
    q.copy(c, sums.data(), sums.size()).wait();
    return sums;
  }
};

int main(int argc, char **argv) { return measure_all<Device>(argc, argv); }
