#!/bin/bash
# The driver's API and kernel tests under the other loader, the validation layers, the other CPU
# device and the narrower instruction set. The `rust` suite runs all tests in the default set-up.
source "$(dirname "$0")/../../../scripts/lib.sh"

need_apt clang-15 llvm-spirv-15 spirv-tools g++ libze-dev python3 pocl-opencl-icd
need_new_loader || skip "no new Level Zero loader could be fetched"

# variation TITLE "FILTER..." VARIABLE=VALUE...
variation() {
    say "$1"
    local filters
    read -ra filters <<<"$2"
    env "${@:3}" cargo test --quiet --locked --profile "$PROFILE" --workspace --test level_zero -- "${filters[@]}"
}

later="counters:: default_context:: graphs:: host_functions:: mutable_lists:: parameters::"
api="devices:: events:: handles:: ipc:: kernels:: memory:: modules:: queues:: --skip hostile_modules::"
new=("TEST_ZE_LOADER=$TOOLS/level-zero/lib/libze_loader.so.1")
validated=(ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1)

variation "loader 1.33.1, cpu-as-gpu" "$api $later native_hosts:: forked" "${new[@]}" ZEOLITE_DEVICE=cpu-as-gpu
variation "loader 1.33.1, validated" "$api" "${new[@]}" "${validated[@]}"
# With several drivers, a loader reads the tables through each handle. This makes it do so with one.
variation "loader 1.33.1, dispatching through handles" "$later devices::" "${new[@]}" ZE_ENABLE_LOADER_INTERCEPT=1
variation "the system's loader, validated" "$api" "${validated[@]}"
variation "AVX2" "cases:: kernels::" ZEOLITE_CPU_ISA=avx2
