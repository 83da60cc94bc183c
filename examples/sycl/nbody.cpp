// Gravity between 8192 bodies, in plain SYCL 2020: shared memory, local tiles and a reduction.
#include <sycl/sycl.hpp>

#include <chrono>
#include <cstdio>
#include <random>

constexpr size_t BODIES = 8192, TILE = 128, ROUNDS = 5;

sycl::float3 position(sycl::float4 body) { return {body.x(), body.y(), body.z()}; }

// The pull of `other`, whose w is its mass, on a body at `here`.
sycl::float3 pull(sycl::float3 here, sycl::float4 other) {
  sycl::float3 towards = position(other) - here;
  float inverse = sycl::rsqrt(sycl::dot(towards, towards) + 0.01f);
  return towards * (other.w() * inverse * inverse * inverse);
}

void accelerate(sycl::queue &queue, const sycl::float4 *bodies, sycl::float3 *accelerations) {
  queue.submit([&](sycl::handler &handler) {
    sycl::local_accessor<sycl::float4> tile(TILE, handler);
    handler.parallel_for(sycl::nd_range<1>(BODIES, TILE), [=](sycl::nd_item<1> item) {
      size_t own = item.get_global_id(0), local = item.get_local_id(0);
      sycl::float3 here = position(bodies[own]), sum(0.0f);
      for (size_t first = 0; first < BODIES; first += TILE) {
        tile[local] = bodies[first + local];
        sycl::group_barrier(item.get_group());
        for (size_t other = 0; other < TILE; other++) sum += pull(here, tile[other]);
        sycl::group_barrier(item.get_group());
      }
      accelerations[own] = sum;
    });
  });
}

int main() {
  sycl::queue queue{sycl::property::queue::in_order()};
  std::printf("Device: %s\n", queue.get_device().get_info<sycl::info::device::name>().c_str());

  auto *bodies = sycl::malloc_shared<sycl::float4>(BODIES, queue);
  auto *accelerations = sycl::malloc_shared<sycl::float3>(BODIES, queue);
  std::mt19937 random(1);
  std::normal_distribution<float> place;
  for (size_t i = 0; i < BODIES; i++)
    bodies[i] = {place(random), place(random), place(random), 1.0f / BODIES};

  accelerate(queue, bodies, accelerations); // The first launch builds the kernel.
  queue.wait();
  auto start = std::chrono::steady_clock::now();
  for (size_t round = 0; round < ROUNDS; round++) accelerate(queue, bodies, accelerations);
  queue.wait();
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%.2f billion interactions a second\n", ROUNDS * BODIES * BODIES / time.count() / 1e9);

  auto *strongest = sycl::malloc_shared<float>(1, queue);
  *strongest = 0;
  auto maximum = sycl::reduction(strongest, sycl::maximum<>());
  queue.parallel_for(sycl::range<1>(BODIES), maximum, [=](sycl::id<1> i, auto &most) {
    most.combine(sycl::length(accelerations[i]));
  });
  queue.wait();

  bool right = *strongest > 0;
  for (size_t i = 0; i < BODIES; i += 97) {
    sycl::float3 expected(0.0f);
    for (size_t other = 0; other < BODIES; other++) expected += pull(position(bodies[i]), bodies[other]);
    right &= sycl::distance(expected, accelerations[i]) < 1e-4f * *strongest;
  }
  std::puts(right ? "The results match the host's." : "The results are WRONG.");
  for (void *memory : {(void *)bodies, (void *)accelerations, (void *)strongest})
    sycl::free(memory, queue);
  return !right;
}
