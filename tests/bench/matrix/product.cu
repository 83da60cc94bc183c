// The products of product.hpp, with wmma.
#include <cuda_bf16.h>
#include <mma.h>

#define DEVICE __device__ __forceinline__
#include "product.hpp"

using namespace nvcuda::wmma;

struct Warp {
  using Left = fragment<matrix_a, SIDE, SIDE, SIDE, nv_bfloat16, row_major>;
  using Right = fragment<matrix_b, SIDE, SIDE, SIDE, nv_bfloat16, row_major>;
  using Sums = fragment<accumulator, SIDE, SIDE, SIDE, float>;

  template <class T> DEVICE T *global(T *p) { return p; }
  template <class T> DEVICE T *local(T *p) { return p; }
  template <class M> DEVICE void load(M &m, const nv_bfloat16 *from, int stride) { load_matrix_sync(m, from, stride); }
  DEVICE void store(Sums &m, float *to, int stride) { store_matrix_sync(to, m, stride, mem_row_major); }
  DEVICE void clear(Sums &m) { fill_fragment(m, 0.0f); }
  DEVICE void multiply(Sums &c, Left &a, Right &b) { mma_sync(c, a, b, c); }
  DEVICE void barrier() { __syncthreads(); }
};

template <class Tiling>
__global__ void __launch_bounds__(Tiling::THREADS)
    product(const nv_bfloat16 *a, const nv_bfloat16 *b, float *c, int n) {
  extern __shared__ Eight local[];
  Tiling::run(Warp{}, a, b, c, n, (nv_bfloat16 *)local, threadIdx.x, blockIdx.y, blockIdx.x);
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

struct Device {
  int n;
  nv_bfloat16 *a = upload(A_SEED), *b = upload(B_SEED);
  float *c;

  Device(int n) : n(n) { check(cudaMalloc(&c, sizeof(float) * n * n)); }

  nv_bfloat16 *upload(uint32_t seed) {
    const auto bits = factor(n, seed);
    nv_bfloat16 *copy;
    check(cudaMalloc(&copy, 2 * bits.size()));
    check(cudaMemcpy(copy, bits.data(), 2 * bits.size(), cudaMemcpyHostToDevice));
    return copy;
  }

  void clear() { check(cudaMemset(c, 0xff, sizeof(float) * n * n)); }

  template <class Tiling> void multiply() {
    constexpr int bytes = 2 * Tiling::LOCAL_ELEMENTS;
    check(cudaFuncSetAttribute(product<Tiling>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    product<Tiling><<<dim3(n / Tiling::COLUMNS, n / Tiling::ROWS), Tiling::THREADS, bytes>>>(a, b, c, n);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
  }

  std::vector<float> result() {
    std::vector<float> sums(size_t(n) * n);
    check(cudaMemcpy(sums.data(), c, sizeof(float) * sums.size(), cudaMemcpyDeviceToHost));
    return sums;
  }
};

int main(int argc, char **argv) { return measure_all<Device>(argc, argv); }
