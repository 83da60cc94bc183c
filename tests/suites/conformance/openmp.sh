#!/bin/bash
# The programs of tests/openmp and the example, on the CPU, the simulated GPU and any NVIDIA GPU.
source "$(dirname "$0")/../../../scripts/lib.sh"
source scripts/sycl.sh
source scripts/openmp.sh

need_openmp
need_new_openmp
out=$BUILD/openmp
mkdir -p "$out"

say "building tests/openmp"
openmp_compiler dpcpp tests/openmp/constructs.c -O2 -o "$out/constructs"
openmp_compiler dpcpp tests/openmp/constructs.c -O0 -g -o "$out/constructs-debug"
openmp_compiler dpcpp tests/openmp/classes.cpp -O2 -o "$out/classes"
openmp_compiler openmp tests/openmp/shared_memory.c -O2 -o "$out/shared_memory"
openmp_compiler dpcpp examples/openmp/heat.c -O2 -o "$out/heat"

status=0
# check DEVICE PROGRAM ARGUMENT...
check() {
    say "$*"
    on_device "$1" env OMP_TARGET_OFFLOAD=MANDATORY "$out/$2" "${@:3}" || status=1
}

devices=(cpu cpu-as-gpu intel-sim)
if on_device nvidia true 2>/dev/null; then devices+=(nvidia); fi
for device in "${devices[@]}"; do
    check "$device" constructs
    check "$device" classes
    check "$device" heat 64 10
done
for device in cpu cpu-as-gpu; do
    check $device constructs-debug
    check $device shared_memory
done
exit $status
