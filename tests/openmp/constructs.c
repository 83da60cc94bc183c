// OpenMP's constructs in target regions.
#include "check.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { N = 5003 };

static void loops_of_every_shape(void) {
  static int line[N], box[5][7][33];
  int last = 0, wrong = 0;
#pragma omp target teams distribute parallel for map(from : line) lastprivate(last) map(last)
  for (int i = N - 1; i >= 0; i--) line[i] = last = 3 * i + 1;
#pragma omp target teams distribute parallel for simd num_teams(3) thread_limit(24) dist_schedule(static, 50) schedule(static, 3)
  for (long i = 0; i < N; i += 2) line[i]++;
#pragma omp target teams loop collapse(3) map(from : box)
  for (int z = 0; z < 5; z++)
    for (int y = 0; y < 7; y++)
      for (int x = 0; x < 33; x++) box[z][y][x] = (z * 7 + y) * 33 + x;
  for (int i = 0; i < N; i++) wrong += line[i] != 3 * i + 1 + (i % 2 == 0);
  for (int i = 0; i < 5 * 7 * 33; i++) wrong += box[i / 231][i / 33 % 7][i % 33] != i;
  CHECK(wrong == 0 && last == 1);
}

struct Range {
  int low, high;
};
#pragma omp declare reduction(widen : struct Range : omp_out.low = omp_in.low < omp_out.low ? omp_in.low : omp_out.low, \
                              omp_out.high = omp_in.high > omp_out.high ? omp_in.high : omp_out.high) initializer(omp_priv = omp_orig)

static void reductions(void) {
  long sum = 0;
  float least = 1e9f;
  unsigned char bits = 0;
  int all = 1, bins[7] = {0};
  double complex turn = 0;
  struct Range range = {9, 9};
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(min : least) reduction(| : bits) reduction(&& : all)
  for (int i = 0; i < N; i++) sum += i, least = fminf(least, abs(i - 77) + 0.5f), bits |= i & 0x55, all = all && i < N;
  CHECK(sum == N * (N - 1L) / 2 && least == 0.5f && bits == 0x55 && all);
#pragma omp target teams distribute parallel for reduction(+ : bins[0 : 7], turn)
  for (int i = 0; i < 700; i++) bins[i % 7]++, turn += 1 + 2 * I;
  CHECK(bins[0] == 100 && bins[6] == 100 && turn == 700 + 1400 * I);
#pragma omp target teams distribute parallel for reduction(widen : range)
  for (int i = 0; i < N; i++) {
    range.low = i < range.low ? i : range.low;
    range.high = i > range.high ? i : range.high;
  }
  CHECK(range.low == 0 && range.high == N - 1);
}

static void teams_share_memory(void) {
  int sums[6];
#pragma omp target teams distribute num_teams(4) map(from : sums)
  for (int row = 0; row < 6; row++) {
    int shared[100], sum = 0;
#pragma omp parallel for
    for (int i = 0; i < 100; i++) shared[i] = row * i;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 100; i++) sum += shared[99 - i];
    sums[row] = sum;
  }
  CHECK(sums[1] == 4950 && sums[5] == 5 * 4950);
}

static void threads_meet(void) {
  int ids[32], threads = 0, singles = 0, wrong = 0;
#pragma omp target parallel thread_limit(20) map(ids, threads, singles, wrong)
  {
    ids[omp_get_thread_num()] = omp_get_thread_num();
#pragma omp barrier
    int next = (omp_get_thread_num() + 1) % omp_get_num_threads();
#pragma omp atomic
    wrong += ids[next] != next;
#pragma omp single
    singles++;
#pragma omp masked
    threads = omp_get_num_threads();
  }
  CHECK(threads > 1 && threads <= 20 && singles == 1 && wrong == 0);
}

static void atomics_and_critical_sections(void) {
  static int tickets[300];
  int next = 0, pair[2] = {0}, most = 0, unique = 0;
  double halves = 0;
#pragma omp target teams distribute parallel for map(tickets, next, pair, most, halves)
  for (int i = 0; i < 300; i++) {
    int ticket;
#pragma omp atomic capture
    ticket = next++;
    tickets[ticket]++;
#pragma omp atomic
    halves += 0.5;
#pragma omp atomic compare
    most = most < i ? i : most;
#pragma omp critical
    pair[0] += 1, pair[1] += pair[0];
  }
  for (int i = 0; i < 300; i++) unique += tickets[i] == 1;
  CHECK(unique == 300 && halves == 150 && most == 299 && pair[1] == 300 * 301 / 2);
}

#pragma omp declare target
int scale = 1;
static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
#pragma omp end declare target

int twice(int x) { return 2 * x; }
#pragma omp declare target to(twice) indirect

static void calls_and_variables(void) {
  int (*volatile chosen)(int) = twice, (*function)(int) = chosen, out[12];
  scale = 3;
#pragma omp target update to(scale)
#pragma omp target teams distribute parallel for map(from : out)
  for (int i = 0; i < 12; i++) out[i] = function(scale * fibonacci(i));
#pragma omp target
  scale++;
#pragma omp target update from(scale)
  CHECK(out[11] == 6 * 89 && scale == 4);
}

static void variable_length_arrays(void) {
  volatile int given = 9;
  int length = given, out[64], scratch[length];
#pragma omp target teams distribute parallel for private(scratch) map(from : out)
  for (int i = 0; i < 64; i++) {
    for (int j = 0; j < length; j++) scratch[j] = i + j;
    out[i] = scratch[i % length] + scratch[length - 1];
  }
  CHECK(out[0] == 8 && out[62] == 70 + 70);
}

static void the_c_library(void) {
  double out[4];
  char text[8];
  volatile double given = 0.5;
  double x = given;
#pragma omp target map(from : out, text)
  {
    out[0] = exp(x), out[1] = erf(x), out[2] = powf(x, 2.5f), out[3] = cabs(cexp(x * I));
    memcpy(text, "offload", 8);
  }
  CHECK(fabs(out[0] - exp(x)) < 1e-14 && fabs(out[1] - erf(x)) < 1e-14);
  CHECK(fabs(out[2] - pow(x, 2.5)) < 1e-6 && fabs(out[3] - 1) < 1e-14 && !strcmp(text, "offload"));
}

static void memory_and_deferred_regions(void) {
  const int device = omp_get_default_device(), host = omp_get_initial_device();
  static int copy[N];
  int *own = omp_target_alloc(sizeof copy, device), *shared = omp_target_alloc_shared(sizeof copy, device);
#pragma omp target teams loop is_device_ptr(own) nowait depend(out : own)
  for (int i = 0; i < N; i++) own[i] = i;
#pragma omp target teams loop is_device_ptr(own, shared) nowait depend(in : own)
  for (int i = 0; i < N; i++) shared[i] = own[N - 1 - i];
#pragma omp taskwait
  omp_target_memcpy(copy, own, sizeof copy, 0, 0, host, device);
  CHECK(copy[N - 1] == N - 1 && shared[0] == N - 1);
  omp_target_free(own, device);
  omp_target_free(shared, device);
}

RUN(loops_of_every_shape, reductions, teams_share_memory, threads_meet, atomics_and_critical_sections,
    calls_and_variables, variable_length_arrays, the_c_library, memory_and_deferred_regions)
