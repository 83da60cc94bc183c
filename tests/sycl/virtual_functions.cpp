// Virtual functions. Objects are built by one kernel and used by another.
#include "check.hpp"

namespace ex = sycl::ext::oneapi::experimental;

#define CALLABLE SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(ex::indirectly_callable)
#define CALLABLE_IN(set) SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(ex::indirectly_callable_in<set>)

constexpr int ITEMS = 100;

// A kernel that may call the virtual functions of a set.
template <class Set, class Body> struct Calling {
  Body body;
  void operator()(sycl::id<1> i) const { body(int(i)); }
  auto get(ex::properties_tag) const { return ex::properties{ex::assume_indirect_calls_to<Set>}; }
};

template <class Set = void, class Body> static void each_item(sycl::queue &q, Body body) {
  q.parallel_for(sycl::range<1>(ITEMS), Calling<Set, Body>{body}).wait_and_throw();
}

// Room for any object of this file.
struct alignas(16) Storage { char bytes[64]; };

struct Level0 {
  CALLABLE virtual int f(int x) const { return x; }
};
template <int N> struct Level;
template <> struct Level<0> : Level0 {};
template <int N> struct Level : Level<N - 1> {
  int own = 10 * N;
  CALLABLE int f(int x) const override { return 3 * Level<N - 1>::f(x) + own; }
};

static Level0 *make_level(void *place, int n) {
  switch (n % 6) {
  case 0: return new (place) Level0;
  case 1: return new (place) Level<1>;
  case 2: return new (place) Level<2>;
  case 3: return new (place) Level<3>;
  case 4: return new (place) Level<4>;
  default: return new (place) Level<5>;
  }
}

static int level_result(int i) {
  Storage storage;
  return make_level(&storage, i)->f(i);
}

TEST(neighbours_call_different_overrides) {
  CHECK(q.get_device().has(sycl::aspect::ext_oneapi_virtual_functions));
  Shared<Storage> storage(q, ITEMS);
  Shared<Level0 *> objects(q, ITEMS);
  Shared<int> results(q, ITEMS);
  q.parallel_for(ITEMS, [places = storage.get(), all = objects.get()](size_t i) { all[i] = make_level(places + i, i); }).wait();
  each_item(q, [all = objects.get(), out = results.get()](int i) { out[i] = all[i]->f(i); });
  for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(results[i], level_result(i));
}

TEST(objects_in_private_memory) {
  Shared<int> results(q, ITEMS);
  each_item(q, [out = results.get()](int i) {
    Storage storage;
    out[i] = make_level(&storage, out[i] + i)->f(i);
  });
  for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(results[i], level_result(i));
}

struct Big { int numbers[40]; };

struct Left {
  int left = 1;
  CALLABLE virtual Big spread(int x) const = 0;
};
struct Right {
  int right = 2;
  CALLABLE virtual int total(Big big) const = 0;
};
template <int N> struct Both : Left, Right {
  CALLABLE Big spread(int x) const override {
    Big big;
    for (int k = 0; k < 40; k++) big.numbers[k] = N * k + x + left;
    return big;
  }
  // Changes its own copy alone.
  CALLABLE int total(Big big) const override {
    for (int k = 1; k < 40; k++) big.numbers[k] += big.numbers[k - 1];
    return big.numbers[39 - N] * right;
  }
};

struct Bases { Left *left; Right *right; };

static Bases make_both(void *place, int i) {
  auto bases = [](auto *object) { return Bases{object, object}; };
  return i % 3 ? bases(new (place) Both<1>) : bases(new (place) Both<2>);
}

TEST(multiple_inheritance_and_structures_by_value) {
  Shared<Storage> storage(q, ITEMS);
  Shared<Bases> objects(q, ITEMS);
  Shared<int> results(q, ITEMS);
  q.parallel_for(ITEMS, [places = storage.get(), all = objects.get()](size_t i) { all[i] = make_both(places + i, i); }).wait();
  each_item(q, [all = objects.get(), out = results.get()](int i) {
    Big big = all[i].left->spread(i);
    out[i] = all[i].right->total(big);
    out[i] += big.numbers[20];
  });
  for (int i = 0; i < ITEMS; i++) {
    Storage place;
    Bases bases = make_both(&place, i);
    Big big = bases.left->spread(i);
    CHECK_EQUAL(results[i], bases.right->total(big) + big.numbers[20]);
  }
}

struct Resource {
  int *log;
  Resource(int *log) : log(log) {}
  CALLABLE virtual ~Resource() { *log = 10 * *log + 1; }
};
struct Nested : Resource {
  using Resource::Resource;
  CALLABLE ~Nested() override { *log = 10 * *log + 2; }
};

TEST(virtual_destructors) {
  Shared<Storage> storage(q, ITEMS);
  Shared<int> logs(q, ITEMS);
  q.parallel_for(ITEMS, [places = storage.get(), logs = logs.get()](size_t i) {
     if (i % 2) new (places + i) Nested(logs + i);
     else new (places + i) Resource(logs + i);
   }).wait();
  each_item(q, [places = storage.get()](int i) { reinterpret_cast<Resource *>(places + i)->~Resource(); });
  for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(logs[i], i % 2 ? 21 : 1);
}

struct Term { CALLABLE virtual long value(long x) const = 0; };
struct Variable : Term { CALLABLE long value(long x) const override { return x; } };
struct Sum : Term {
  const Term *a, *b;
  Sum(const Term *a, const Term *b) : a(a), b(b) {}
  CALLABLE long value(long x) const override { return a->value(x) + b->value(x + 1); }
};

// Term k is the sum of terms k - 1 and k / 2.
static void make_terms(Storage *places) {
  auto term = [=](int k) { return reinterpret_cast<Term *>(places + k); };
  new (places) Variable;
  for (int k = 1; k < 10; k++) new (places + k) Sum(term(k - 1), term(k / 2));
}

TEST(virtual_functions_call_each_other) {
  Shared<Storage> storage(q, 10);
  Shared<long> results(q, ITEMS);
  q.single_task([places = storage.get()] { make_terms(places); }).wait();
  each_item(q, [places = storage.get(), out = results.get()](int i) {
    out[i] = reinterpret_cast<Term *>(places + i % 10)->value(i);
  });
  Storage places[10];
  make_terms(places);
  for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(results[i], reinterpret_cast<Term *>(places + i % 10)->value(i));
}

// Each set is a device image of its own, which the runtime links to the kernels that need it.
struct Growing;
struct Shrinking;
struct Step {
  CALLABLE_IN(Growing) virtual int grow(int x) { return x + 1; }
  CALLABLE_IN(Shrinking) virtual int shrink(int x) { return x - 2; }
  virtual int only_on_the_host(int x) { return std::rand() % x; }
};
struct Leap : Step {
  CALLABLE_IN(Growing) int grow(int x) override { return x * 8; }
  CALLABLE_IN(Shrinking) int shrink(int x) override { return x / 2; }
};

TEST(functions_in_separate_sets) {
  Shared<Storage> storage(q, ITEMS);
  Shared<int> results(q, ITEMS);
  Storage *places = storage.get();
  int *out = results.get();
  q.parallel_for(ITEMS, [=](size_t i) { i % 2 ? new (places + i) Leap : new (places + i) Step; }).wait();
  each_item<Growing>(q, [=](int i) { out[i] = reinterpret_cast<Step *>(places + i)->grow(i); });
  each_item<Shrinking>(q, [=](int i) { out[i] = reinterpret_cast<Step *>(places + i)->shrink(out[i]); });
  for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(results[i], i % 2 ? 4 * i : i - 1);
}
