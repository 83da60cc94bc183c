// A test is a function of a queue that throws if a result is wrong.
#pragma once

#include <sycl/sycl.hpp>

#include <map>
#include <sstream>
#include <stdexcept>
#include <string>

using Test = void (*)(sycl::queue &);

inline std::map<std::string, Test> &tests() {
  static std::map<std::string, Test> all;
  return all;
}

#define TEST(name)                                                     \
  static void name(sycl::queue &);                                     \
  static const bool name##_listed = tests().emplace(#name, name).second; \
  static void name(sycl::queue &q)

template <class A, class B> void check_equal(const A &got, const B &wanted, const char *what) {
  if (got == wanted) return;
  std::ostringstream message;
  message << what << " is " << got << ", not " << wanted;
  throw std::runtime_error(message.str());
}

#define CHECK_EQUAL(got, wanted) check_equal(got, wanted, #got)
#define CHECK(condition) check_equal(bool(condition), true, #condition)

// Zeroed shared memory.
template <class T> class Shared {
public:
  Shared(sycl::queue &q, size_t count) : q(q), data(sycl::malloc_shared<T>(count, q)) {
    q.memset(data, 0, count * sizeof(T)).wait();
  }
  Shared(const Shared &) = delete;
  ~Shared() { sycl::free(data, q); }
  T *get() const { return data; }
  T &operator[](size_t i) const { return data[i]; }

private:
  sycl::queue q;
  T *data;
};

// What a function writes to a descriptor.
std::string captured(int descriptor, const std::function<void()> &function);
