#!/bin/bash
# Both drivers on the simulated Intel GPUs: a sample of `make conformance`, and the state they program.
source "$(dirname "$0")/../intel/lib.sh"

check_api level_zero cases:: kernels:: --skip large_private_across_barrier
check_api opencl kernels:: progress:: float_atomics:: language::calls:: may_use_constant_data
for DEVICE in "${DEVICES[@]}"; do
    say "$DEVICE"
    check_api level_zero intel_code::
    check_piglit '(atomic_int64_max-local|calls-workitem-id|fdiv-modifiers-f64|image-read-2d|load-hi16|local-memory|mad-mix|switch-case|v3i32-stack-array)$'
    check_state
done
