// Built as a shared library: a kernel of this kind has crashed other back ends.
#include <sycl/sycl.hpp>

void launch_kernel_that_stores_nothing(sycl::queue &q) {
  sycl::buffer<int> unused(16);
  q.submit([&](sycl::handler &h) {
     sycl::accessor a(unused, h);
     h.parallel_for(16, [=](size_t i) { (void)a[i]; });
   }).wait();
}
