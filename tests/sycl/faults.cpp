// Kernels for `zeolite run --check`. A line that ends in `fault: KIND` must be reported, and no other.
#include <sycl/sycl.hpp>

using namespace sycl;

namespace {

constexpr int N = 128, GROUP = 64;
const nd_range<1> GRID{N, GROUP};

template <memory_order order>
using Atomic = atomic_ref<int, order, memory_scope::device, access::address_space::global_space>;

int* zeros(queue& q, int count = N) {
    int* memory = malloc_device<int>(count, q);
    q.fill(memory, 0, count).wait();
    return memory;
}

template <typename Body> void with_tile(queue& q, Body body) {
    q.submit([&](handler& h) {
        local_accessor<int> tile(GROUP, h);
        h.parallel_for(GRID, [=](nd_item<1> it) { body(it, tile, int(it.get_local_id(0))); });
    });
}

void put(int* memory, int index) {
    memory[index] = index;  // fault: out of bounds
}

void memory_faults(queue& q, int one) {
    int *a = zeros(q), *b = zeros(q), *freed = zeros(q), *null = one ? nullptr : a;
    q.parallel_for(N, [=](id<1> i) { put(a, i + one); });
    const ptrdiff_t to_b = b - a;
    q.single_task([=] { a[to_b] = 1; });  // fault: out of bounds
    q.single_task([=] { a[0] = null[3]; });  // fault: out of bounds
    q.wait();
    free(freed, q);
    q.single_task([=] { a[0] = freed[1]; });  // fault: use after free
    q.single_task([=] { *reinterpret_cast<int*>(reinterpret_cast<char*>(a) + one) = 1; });  // fault: misaligned

    int* middle = a + N / 2;
    q.parallel_for(N, [=](id<1> i) { middle[i] = 1; });  // fault: out of bounds

    int** rows = malloc_shared<int*>(2, q);
    rows[0] = a, rows[1] = b;
    q.parallel_for(2, [=](id<1> i) { rows[i][N - 1 + i] = 1; });  // fault: out of bounds
    q.parallel_for(N, [=](id<1> i) {
        int own[8];
        for (int k = 0; k < 8; k++) own[k] = b[k];
        a[i] = own[i % 8 + one];  // fault: out of bounds
    });
    with_tile(q, [=](nd_item<1>, auto tile, int i) {
        tile[i + one] = i;  // fault: out of bounds
    });

    buffer<int> numbers(N);
    q.submit([&](handler& h) {
        accessor out(numbers, h, write_only, no_init);
        h.parallel_for(N, [=](id<1> i) { out[i + one] = 1; });  // fault: out of bounds
    });
    q.wait();
}

void races_and_barriers(queue& q, int one) {
    int* out = zeros(q);
    with_tile(q, [=](nd_item<1> it, auto tile, int i) {
        tile[i] = i;  // fault: data race
        out[it.get_global_id(0)] = tile[GROUP - 1 - i];  // fault: data race
    });
    q.parallel_for(GRID, [=](nd_item<1> it) {
        if (it.get_local_id(0) == 0) out[0] += one;  // fault: data race
    });
    with_tile(q, [=](nd_item<1> it, auto, int i) {
        if (i < 5 * one) group_barrier(it.get_group());  // fault: divergent barrier
    });
    q.wait();
}

void uninitialised_memory(queue& q, int one) {
    int *out = zeros(q), *fresh = malloc_device<int>(N, q);
    q.fill(fresh, 0, N - 1);
    q.parallel_for(N, [=](id<1> i) {
        if (fresh[i] > 3) out[i] = 1;  // fault: uninitialised
    });
    with_tile(q, [=](nd_item<1> it, auto tile, int i) {
        if (i >= one) tile[i] = i;
        group_barrier(it.get_group());
        out[it.get_global_id(0)] = fresh[tile[i] & 7];  // fault: uninitialised
    });
    q.parallel_for(N, [=](id<1> i) {
        int own[8];
        for (int k = one; k < 8; k++) own[k] = k;
        if (own[i % 8] == 3) out[i] = 2;  // fault: uninitialised
    });
    q.wait();
}

// Returns whether the results are right.
bool correct_kernels(queue& q) {
    int *data = zeros(q), *count = zeros(q, 1), *sum = malloc_shared<int>(2, q);
    sum[0] = sum[1] = 0;
    q.parallel_for(range<1>(N), reduction(sum, plus<>()), [=](id<1> i, auto& all) { all += int(i); });
    // A pointer that the host has moved into another allocation.
    int *other = zeros(q), *biased = other + 1;
    const ptrdiff_t back = data - biased;
    q.parallel_for(N, [=](id<1> i) { biased[back + i] = 1; });
    int** stored = malloc_shared<int*>(1, q);
    *stored = biased;
    q.parallel_for(N, [=](id<1> i) { (*stored)[back + i] += 1; });
    q.parallel_for(N, [=](id<1> i) { Atomic<memory_order::relaxed>{sum[1]} += data[i] - 2; });
    // The group that finishes last reads what all have written.
    with_tile(q, [=](nd_item<1> it, auto tile, int i) {
        data[it.get_global_id(0)] = int(it.get_global_id(0));
        group_barrier(it.get_group());
        if (i == 0) tile[0] = Atomic<memory_order::acq_rel>(*count)++;
        group_barrier(it.get_group());
        if (tile[0] == N / GROUP - 1) Atomic<memory_order::relaxed>(sum[1]) += data[i] + data[GROUP + i];
    });
    with_tile(q, [=](nd_item<1> it, auto tile, int i) {
        tile[i] = i;
        group_barrier(it.get_sub_group());
        data[it.get_global_id(0)] = reduce_over_group(it.get_group(), tile[i ^ 1], plus<>());
    });
    q.wait();
    return sum[0] == N * (N - 1) / 2 && sum[1] == sum[0];
}

}  // namespace

int main(int argc, char**) {
    queue q{property::queue::in_order()};
    memory_faults(q, argc);
    races_and_barriers(q, argc);
    uninitialised_memory(q, argc);
    std::puts(correct_kernels(q) ? "the results are right" : "the results are wrong");
}
