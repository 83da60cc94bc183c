// Function pointers and recursion. DPC++ needs -Xclang -fsycl-allow-func-ptr for this file.
#include "check.hpp"

constexpr int ITEMS = 100;

template <int N> [[intel::device_indirectly_callable]] int scale(int x) { return N * x + 1; }

using Function = int (*)(int);

TEST(tables_of_function_pointers) {
  Shared<int> results(q, ITEMS);
  q.parallel_for(ITEMS, [out = results.get()](size_t i) {
     static constexpr Function table[] = {scale<0>, scale<1>, scale<2>, scale<3>, scale<4>, scale<5>, scale<6>};
     int x = i;
     for (size_t k = 0; k <= i % 3; k++) x = table[(i + k) % 7](x);
     out[i] = x;
   }).wait_and_throw();
  for (int i = 0; i < ITEMS; i++) {
    int x = i;
    for (int k = 0; k <= i % 3; k++) x = (i + k) % 7 * x + 1;
    CHECK_EQUAL(results[i], x);
  }
}

static Function choose(int i) { return i % 3 == 0 ? nullptr : i % 3 == 1 ? scale<7> : scale<8>; }

TEST(function_pointers_outlive_their_kernel) {
  Shared<Function> functions(q, ITEMS);
  Shared<int> results(q, ITEMS);
  Function *all = functions.get();
  q.parallel_for(ITEMS, [=](size_t i) { all[i] = choose(i); }).wait();
  q.parallel_for(ITEMS, [=, out = results.get()](size_t i) {
     out[i] = !all[i] ? -1 : all[i] == choose(i) ? all[i](i) : -2;
   }).wait_and_throw();
  for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(results[i], i % 3 ? (6 + i % 3) * i + 1 : -1);
}

TEST(function_pointers_as_kernel_arguments) {
  Shared<Function> function(q, 1);
  Shared<int> results(q, ITEMS);
  q.single_task([place = function.get()] { *place = scale<9>; }).wait();
  q.parallel_for(ITEMS, [f = function[0], out = results.get()](size_t i) { out[i] = f(i); }).wait_and_throw();
  for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(results[i], 9 * i + 1);
}

struct Counter {
  int count;
  [[intel::device_indirectly_callable]] void add(int x) { count += x; }
  [[intel::device_indirectly_callable]] void multiply(int x) { count *= x; }
};

TEST(pointers_to_member_functions) {
  Shared<int> results(q, ITEMS);
  q.parallel_for(ITEMS, [out = results.get()](size_t i) {
     Counter counter{int(i)};
     (counter.*(i % 2 ? &Counter::add : &Counter::multiply))(5);
     out[i] = counter.count;
   }).wait_and_throw();
  for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(results[i], i % 2 ? i + 5 : i * 5);
}

// SYCL forbids recursion that the compiler can see, but not that through a pointer.
struct Recursive { int (*function)(const Recursive &, int, const int *); };

[[intel::device_indirectly_callable]] int paths(const Recursive &self, int n, const int *above) {
  int here[2] = {above[1], above[0] + n};
  return n < 2 ? here[1] : self.function(self, n - 1, here) + self.function(self, n - 2, here) + here[0];
}

TEST(recursion_through_a_pointer) {
  Shared<int> results(q, ITEMS);
  q.parallel_for(ITEMS, [out = results.get()](size_t i) {
     int start[2] = {int(i), 1};
     out[i] = paths({paths}, i % 9, start);
   }).wait_and_throw();
  for (int i = 0; i < ITEMS; i++) {
    int start[2] = {i, 1};
    CHECK_EQUAL(results[i], paths({paths}, i % 9, start));
  }
}
