#!/bin/bash
# `zeolite run --check` on planted faults in SYCL, OpenMP and many random kernels. CHECK_SEEDS sets how many.
source "$(dirname "$0")/../check/lib.sh"
source scripts/sycl.sh
source scripts/openmp.sh

ZEOLITE_SPECIALIZE=eager expect_opencl cpu tests/suites/check/faults.cl
for ((first = 0; first < ${CHECK_SEEDS:-600}; first += 50)); do expect_random $first 50; done

need_dpcpp
for level in -O0 -O2; do
    sycl_compiler -g $level tests/sycl/faults.cpp -o "$WORK/faults"
    for adapter in 0 1; do SYCL_UR_USE_LEVEL_ZERO_V2=$adapter expect cpu tests/sycl/faults.cpp "$WORK/faults"; done
done

need_openmp
openmp_compiler dpcpp tests/openmp/faults.c -g -O0 -o "$WORK/faults"
OMP_TARGET_OFFLOAD=MANDATORY expect cpu tests/openmp/faults.c "$WORK/faults"
