// Memory, queues, events and kernel bundles.
#include "check.hpp"

#include <array>
#include <numeric>
#include <vector>

namespace experimental = sycl::ext::oneapi::experimental;

// In a shared library.
void launch_kernel_that_stores_nothing(sycl::queue &q);

TEST(buffers_order_their_kernels) {
  constexpr size_t rows = 37, columns = 53;
  std::vector<int> data(rows * columns);
  std::iota(data.begin(), data.end(), 0);
  {
    sycl::buffer<int, 2> buffer(data.data(), {rows, columns});
    q.submit([&](sycl::handler &h) {
      sycl::accessor a(buffer, h);
      h.parallel_for(buffer.get_range(), [=](sycl::id<2> i) { a[i] *= 3; });
    });
    q.submit([&](sycl::handler &h) {
      sycl::accessor part(buffer, h, sycl::range<2>(5, 7), sycl::id<2>(2, 3));
      h.fill(part, -1);
    });
  }
  for (size_t i = 0; i < data.size(); i++) {
    bool filled = i / columns - 2 < 5 && i % columns - 3 < 7;
    CHECK_EQUAL(data[i], filled ? -1 : int(3 * i));
  }
}

TEST(every_kind_of_usm) {
  using sycl::usm::alloc;
  constexpr size_t count = 10007;
  for (alloc kind : {alloc::device, alloc::host, alloc::shared}) {
    double *data = sycl::malloc<double>(count, q, kind);
    CHECK(sycl::get_pointer_type(data + 5, q.get_context()) == kind);
    auto filled = q.fill(data, 1.5, count);
    auto added = q.parallel_for(count, filled, [=](size_t i) { data[i] += i; });
    std::vector<double> result(count);
    q.copy(data, result.data(), count, added).wait();
    for (size_t i = 0; i < count; i++) CHECK_EQUAL(result[i], i + 1.5);
    sycl::free(data, q);
  }
}

TEST(zero_and_null_arguments) {
  Shared<long> out(q, 1);
  volatile long source = 0;
  long zero = source, *null = reinterpret_cast<long *>(zero), *result = out.get();
  q.single_task([=] { *result = zero + (null ? 1 : 7); }).wait();
  CHECK_EQUAL(out[0], 7);
}

TEST(a_large_structure_by_value) {
  std::array<short, 300> table;
  std::iota(table.begin(), table.end(), 9);
  Shared<int> out(q, 300);
  q.parallel_for(300, [=, out = out.get()](size_t i) {
     auto own = table;
     own[i] += 1;
     out[i] = own[i] + own[299 - i];
   }).wait();
  for (int i = 0; i < 300; i++) CHECK_EQUAL(out[i], 318);
}

TEST(kernels_that_do_nothing) {
  launch_kernel_that_stores_nothing(q);
  auto empty = q.single_task([] {});
  empty.wait();
  CHECK(empty.get_info<sycl::info::event::command_execution_status>() ==
        sycl::info::event_command_status::complete);
}

TEST(in_order_queues_and_host_tasks) {
  sycl::queue ordered(q.get_context(), q.get_device(), sycl::property::queue::in_order());
  Shared<unsigned> state(q, 1);
  unsigned *value = state.get(), expected = 0;
  for (unsigned i = 0; i < 300; i++) {
    ordered.single_task([=] { *value = *value * 3 + i; });
    expected = expected * 3 + i;
    if (i % 50 == 0) {
      ordered.submit([&](sycl::handler &h) { h.host_task([=] { *value ^= 0x55; }); });
      expected ^= 0x55;
    }
  }
  ordered.wait();
  CHECK_EQUAL(*value, expected);
}

TEST(events_order_work_across_queues) {
  sycl::queue other(q.get_context(), q.get_device());
  Shared<unsigned> state(q, 1);
  unsigned *value = state.get(), expected = 0;
  sycl::event last;
  for (unsigned i = 0; i < 500; i++) {
    last = (i % 2 ? q : other).single_task(last, [=] { *value = *value * 5 + i; });
    expected = expected * 5 + i;
  }
  q.ext_oneapi_submit_barrier({last}).wait();
  CHECK_EQUAL(*value, expected);
}

TEST(profiling) {
  using namespace sycl::info::event_profiling;
  sycl::queue timed(q.get_context(), q.get_device(), sycl::property::queue::enable_profiling());
  Shared<float> data(q, 1 << 20);
  auto event = timed.parallel_for(1 << 20, [data = data.get()](size_t i) { data[i] = i; });
  event.wait();
  auto start = event.get_profiling_info<command_start>();
  auto end = event.get_profiling_info<command_end>();
  CHECK(event.get_profiling_info<command_submit>() <= start);
  CHECK(start < end && end - start < 60'000'000'000);
}

struct Weights {
  char small;
  double large;
  bool negate;
};
constexpr sycl::specialization_id<int> scale(2);
constexpr sycl::specialization_id<Weights> weights(Weights{1, 0.5, false});

TEST(specialization_constants) {
  Shared<double> out(q, 1);
  for (bool set : {false, true}) {
    q.submit([&](sycl::handler &h) {
       if (set) {
         h.set_specialization_constant<scale>(10);
         h.set_specialization_constant<weights>({3, 0.25, true});
       }
       h.single_task([out = out.get()](sycl::kernel_handler constants) {
         Weights w = constants.get_specialization_constant<weights>();
         *out = constants.get_specialization_constant<scale>() * (w.small + w.large);
         if (w.negate) *out = -*out;
       });
     }).wait();
    CHECK_EQUAL(out[0], set ? -32.5 : 3.0);
  }
}

class Bundled;

TEST(kernel_bundles) {
  auto id = sycl::get_kernel_id<Bundled>();
  auto input = sycl::get_kernel_bundle<sycl::bundle_state::input>(q.get_context(),
                                                                  {q.get_device()}, {id});
  Shared<int> out(q, 1);
  for (auto bundle : {sycl::build(input), sycl::link(sycl::compile(input))}) {
    using sycl::info::kernel_device_specific::work_group_size;
    CHECK(bundle.get_kernel(id).get_info<work_group_size>(q.get_device()) >= 256);
    q.submit([&](sycl::handler &h) {
       h.use_kernel_bundle(bundle);
       h.single_task<Bundled>([out = out.get()] { *out += 21; });
     }).wait();
  }
  CHECK_EQUAL(out[0], 42);
}

TEST(free_memory) {
  sycl::device device = q.get_device();
  if (device.get_backend() != sycl::backend::ext_oneapi_level_zero) return;
  CHECK(device.has(sycl::aspect::ext_intel_free_memory));
  auto free = device.get_info<sycl::ext::intel::info::device::free_memory>();
  CHECK(free > 0 && free <= device.get_info<sycl::info::device::global_mem_size>());
}

TEST(streams_and_printf) {
  std::string text = captured(1, [&] {
    q.submit([&](sycl::handler &h) {
       sycl::stream out(1024, 256, h);
       h.single_task([=] { out << "stream " << 42 << ' ' << sycl::int2(1, -2) << sycl::endl; });
     }).wait();
    q.single_task([] { experimental::printf("printf %d %.2f\n", -7, 2.5); }).wait();
  });
  CHECK_EQUAL(text, "stream 42 1, -2\nprintf -7 2.50\n");
}
