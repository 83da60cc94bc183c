// C++ in target regions.
#include "check.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

template <class T> struct Array {
  std::size_t size;
  T *items;

  template <class F> void apply(F f) {
#pragma omp target teams distribute parallel for map(items[0 : size])
    for (std::size_t i = 0; i < size; i++) items[i] = f(items[i]);
  }
};

static void members_and_lambdas() {
  std::vector<double> values(1000, 4);
  const double offset = 1;
  Array<double>{values.size(), values.data()}.apply([=](double x) { return std::max(std::sqrt(x), 0.) + offset; });
  CHECK(std::count(values.begin(), values.end(), 3) == 1000);
}

struct List {
  int length, *items;
};
#pragma omp declare mapper(List list) map(list, list.items[0 : list.length])

static void mappers() {
  int items[3] = {1, 2, 3};
  List list{3, items};
#pragma omp target map(list)
  for (int i = 0; i < list.length; i++) list.items[i] *= 2;
  CHECK(items[2] == 6);
}

static void complex_numbers() {
  std::complex<float> sum;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 64; i++) sum += std::complex<float>(1, 1) * std::complex<float>(0, i);
  CHECK(sum == std::complex<float>(-2016, 2016));
}

RUN(members_and_lambdas, mappers, complex_numbers)
