// Heat flows through a plate, by Jacobi's method in OpenMP target regions.
//   icx -O2 -fiopenmp -fopenmp-targets=spir64 heat.c -o heat -lm && zeolite run -- ./heat [SIDE [STEPS]]
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static void step(const float *from, float *to, int side) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int y = 1; y < side - 1; y++)
    for (int x = 1; x < side - 1; x++) {
      size_t at = (size_t)y * side + x;
      to[at] = 0.25f * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
    }
}

static double total(const float *plate, size_t cells) {
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (size_t at = 0; at < cells; at++) sum += plate[at];
  return sum;
}

int main(int argc, char **argv) {
  const int side = argc > 1 ? atoi(argv[1]) : 1024, steps = argc > 2 ? atoi(argv[2]) / 2 * 2 : 200;
  const size_t cells = (size_t)side * side;
  if (side < 8 || steps < 2) return fputs("usage: heat [SIDE >= 8 [STEPS >= 2]]\n", stderr), 2;
  if (omp_get_num_devices() == 0) return fputs("OpenMP found no device\n", stderr), 1;
  float *plate = calloc(cells, sizeof(float)), *spare = calloc(cells, sizeof(float));
  if (!plate || !spare) return fputs("out of memory\n", stderr), 1;

  // This shape keeps its form, and loses the same share of its heat in each step.
  const double angle = M_PI / (side - 1);
  for (int y = 0; y < side - 1; y++)
    for (int x = 0; x < side - 1; x++) plate[(size_t)y * side + x] = sin(angle * x) * sin(angle * y);

  double before, after, seconds;
#pragma omp target data map(to : plate[0 : cells], spare[0 : cells])
  {
    before = total(plate, cells);
    seconds = -omp_get_wtime();
    for (int done = 0; done < steps; done += 2) step(plate, spare, side), step(spare, plate, side);
    seconds += omp_get_wtime();
    after = total(plate, cells);
  }

  const double wanted = pow(cos(angle), steps);
  printf("%d steps on %d x %d cells took %.3f s (%.1f GB/s)\n", steps, side, side, seconds,
         2e-9 * sizeof(float) * cells * steps / seconds);
  printf("%.6f of the heat is left, and %.6f should be\n", after / before, wanted);
  free(plate);
  free(spare);
  return fabs(after / before - wanted) > 1e-5;
}
