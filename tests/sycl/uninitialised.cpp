// Branches on memory that nothing has written, for DPC++'s memory sanitizer to report.
#include <sycl/sycl.hpp>

int main() {
  sycl::queue q;
  int *data = sycl::malloc_device<int>(2, q);
  q.single_task([=] {
     if (data[0]) data[1] = 1;
   }).wait();
  sycl::free(data, q);
}
