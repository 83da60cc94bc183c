// One work-item fails an assertion, which must reach standard error.
#include <sycl/sycl.hpp>

#include <cassert>

int main() {
  sycl::queue().parallel_for(8, [](size_t i) { assert(i != 5); }).wait_and_throw();
}
