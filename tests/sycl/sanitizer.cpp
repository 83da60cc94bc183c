// Makes the mistake that its argument names, for DPC++'s address sanitizer to report.
#include <sycl/sycl.hpp>

#include <string>

int main(int argc, char **argv) {
  const std::string mistake = argc > 1 ? argv[1] : "";
  const int global = mistake == "global", local = mistake == "local", own = mistake == "private";
  sycl::queue q;
  int *data = sycl::malloc_device<int>(64, q), last = 0;
  if (mistake == "freed") sycl::free(data, q);
  q.submit([&](sycl::handler &h) {
     sycl::local_accessor<int> shared(16, h);
     h.parallel_for(sycl::nd_range<1>(64, 16), [=](sycl::nd_item<1> item) {
       const size_t id = item.get_local_id(0);
       volatile int digits[4] = {1, 2, 3, 4};
       shared[id + local] = digits[id % 4 + own];
       sycl::group_barrier(item.get_group());
       data[item.get_global_id(0) + global] = shared[15 - id];
     });
   }).wait();
  q.copy(data + 63, &last, 1).wait();
  sycl::free(data, q);
  return last != 1;
}
