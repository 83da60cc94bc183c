// Device globals. They have a program to themselves: DPC++ 2025.3 puts a copy of each into every
// device image of a program, and then copies to and from the wrong one.
#include "check.hpp"

using namespace sycl::ext::oneapi::experimental;

device_global<int[4]> shared_by_images;
device_global<long, decltype(properties(device_image_scope))> in_one_image;

TEST(device_globals) {
  int numbers[4] = {1, 2, 3, 4};
  long total = 100;
  q.copy(numbers, shared_by_images).wait();
  q.copy(&total, in_one_image).wait();
  q.single_task([] {
     for (int i = 0; i < 4; i++) in_one_image.get() += shared_by_images[i]++;
   }).wait();
  q.copy(shared_by_images, numbers).wait();
  q.copy(in_one_image, &total).wait();
  CHECK_EQUAL(total, 110);
  CHECK_EQUAL(numbers[3], 5);
}
