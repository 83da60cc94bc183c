// A test is a function that counts its wrong results. `main` lists them.
#pragma once

#include <omp.h>
#include <stdio.h>

static int failures;

#define CHECK(condition) \
  ((condition) ? 0 : (printf("FAILED %s, line %d: %s\n", __func__, __LINE__, #condition), failures++))

// Runs the tests, and returns the program's exit status.
static int run_tests(void (*const *tests)(void), int count) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  CHECK(!on_host);
  for (int i = 0; i < count; i++) tests[i](), fflush(stdout);
  printf("%d tests ran, and %d checks failed\n", count, failures);
  return failures > 0;
}

#define RUN(...) \
  int main(void) { \
    void (*const tests[])(void) = {__VA_ARGS__}; \
    return run_tests(tests, sizeof tests / sizeof *tests); \
  }
