// Loops for `zeolite run --check`. A line that ends in `fault: KIND` must be reported, and no other.
#include <complex.h>
#include <omp.h>
#include <stdio.h>

enum { N = 700 };
static float values[N + 1];

static void planted(int one) {
  float *part = values;
  int count = 0;
#pragma omp target teams distribute parallel for map(part[0 : N])
  for (int i = 0; i < N + one; i++)
    part[i] = 1;  // fault: out of bounds
#pragma omp target teams distribute parallel for map(count)
  for (int i = 0; i < N; i++)
    count += i;  // fault: data race
  part = omp_target_alloc(N * sizeof(float), omp_get_default_device());
#pragma omp target teams distribute parallel for is_device_ptr(part) map(count)
  for (int i = 0; i < N; i++)
    if (part[i] > 2)  // fault: uninitialised
      part[i] = count;
  omp_target_free(part, omp_get_default_device());
}

// What the compiler makes of reductions and critical sections must pass.
static int correct(void) {
  float *part = values;
  long sum = 0;
  int all = 1, bins[2] = {0}, pair[2] = {0};
  double complex turn = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(&& : all) map(part[300 : 400])
  for (int i = 300; i < N; i++) sum += i, all = all && part[i] == 1;
#pragma omp target teams distribute parallel for reduction(+ : bins[0 : 2], turn)
  for (int i = 0; i < N; i++) bins[i % 2]++, turn += I;
#pragma omp target teams distribute parallel for map(pair)
  for (int i = 0; i < N; i++) {
#pragma omp critical
    pair[0] += 1, pair[1] += pair[0];
  }
  return sum == 999 * 200 && all && bins[1] == N / 2 && turn == N * I && pair[1] == N * (N + 1) / 2;
}

int main(int argc, char **argv) {
  planted(argc);
  puts(correct() ? "the results are right" : "the results are wrong");
}
