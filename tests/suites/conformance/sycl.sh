#!/bin/bash
# The programs of tests/sycl, optimised and not, by every route from SYCL to the CPU.
source "$(dirname "$0")/../../../scripts/lib.sh"
source scripts/sycl.sh

need_dpcpp
out=$BUILD/sycl

# SYCL's runtime otherwise refuses task sequences on all but FPGAs.
any_device_has_tasks=(-Xarch_device -mllvm=-sycl-propagate-aspects-usage-exclude-aspects=ext_intel_fpga_task_sequence)

# build NAME FLAG...
build() {
    local folder=$out/$1
    shift
    say "building tests/sycl with $*"
    mkdir -p "$folder"
    sycl_compiler "$@" -shared -fPIC tests/sycl/library.cpp -o "$folder/libnothing.so"
    sycl_compiler "$@" -w -c tests/sycl/main.cpp -o "$folder/main.o"
    sycl_compiler "$@" "$folder"/{main.o,libnothing.so} tests/sycl/{runtime,kernels,graphs}.cpp -o "$folder/tests"
    sycl_compiler "$@" "$folder/main.o" tests/sycl/globals.cpp -o "$folder/globals"
    sycl_compiler "$@" "$folder/main.o" tests/sycl/virtual_functions.cpp -o "$folder/virtual"
    sycl_compiler "$@" "$folder/main.o" tests/sycl/matrices.cpp -o "$folder/matrices"
    sycl_compiler "$@" -Xclang -fsycl-allow-func-ptr "$folder/main.o" tests/sycl/function_pointers.cpp -o "$folder/pointers"
    sycl_compiler "$@" "${any_device_has_tasks[@]}" "$folder/main.o" tests/sycl/concurrency.cpp -o "$folder/concurrency"
}
build optimised -O2
build debug -O0 -g
sycl_compiler tests/sycl/assertion.cpp -o "$out/assertion"
sycl_compiler -g -O1 -Xarch_device -fsanitize=address tests/sycl/sanitizer.cpp -o "$out/sanitizer"
sycl_compiler -g -O1 -Xarch_device -fsanitize=memory tests/sycl/uninitialised.cpp -o "$out/uninitialised"

status=0
# check DEVICE BUILD [VARIABLE=VALUE...]
check() {
    say "$*"
    for program in "$out/$2"/{tests,globals,virtual,pointers,concurrency}; do
        on_device "$1" env "${@:3}" "$program" || status=1
    done
}
persistent=$(mktemp -d)
trap 'rm -rf "$persistent"' EXIT

for device in cpu cpu-as-gpu; do
    check $device optimised UR_L0_USE_IMMEDIATE_COMMANDLISTS=0
    check $device optimised UR_L0_USE_IMMEDIATE_COMMANDLISTS=1
    check $device optimised SYCL_UR_USE_LEVEL_ZERO_V2=1
    check $device debug
    check $device optimised ONEAPI_DEVICE_SELECTOR="opencl:${device: -3}"
    listing=$(on_device $device "$TOOLS/dpcpp/bin/sycl-ls" --verbose)
    grep -m1 "\[level_zero:${device: -3}\]" <<<"$listing" || status=1
done

say "joint_matrix"
for build in optimised debug; do
    "$DIST/bin/zeolite" run --device cpu-as-gpu --as-intel -- "$out/$build/matrices" || status=1
done
"$DIST/bin/zeolite" run --device intel-sim --as-intel -- "$out/optimised/matrices" || status=1
sycl_compiler examples/sycl/matrix.cpp -o "$out/matrix"
"$DIST/bin/zeolite" run --device cpu-as-gpu --as-intel -- "$out/matrix" 256 || status=1

# The second run loads the native binaries that the first one stores. Not every test runs, because
# DPC++ crashes in this cache on a kernel that needs its bfloat16 library.
for _ in store load; do
    on_device cpu env SYCL_CACHE_PERSISTENT=1 SYCL_CACHE_DIR="$persistent" "$out/optimised/tests" \
        group_algorithms kernel_bundles specialization_constants streams_and_printf || status=1
done
grep -rqa ZEOLITE --include '*.bin' "$persistent" || die "SYCL's persistent cache holds none of our binaries"

if report=$(on_device cpu "$out/assertion" 2>&1); then die "a failed assertion went unnoticed"; fi
grep 'global id: \[5,0,0\].* Assertion `i != 5` failed' <<<"$report" || status=1

for route in cpu,level_zero:0 cpu-as-gpu,level_zero:0 cpu,opencl:0; do
    sanitized() { on_device "${route%,*}" env ONEAPI_DEVICE_SELECTOR="${route#*,}" "$out/sanitizer" "$@" 2>&1; }
    sanitized || status=1
    for mistake in "global:on Device USM" "local:on Local Memory" "private:on Private Memory" "freed:invalid-argument"; do
        grep "ERROR: DeviceSanitizer.*${mistake#*:}" <<<"$(sanitized "${mistake%:*}")" || status=1
    done
done

for outcome in cpu:use-of-uninitialized-value "cpu-as-gpu:would check nothing"; do
    grep "${outcome#*:}" <<<"$(on_device "${outcome%:*}" "$out/uninitialised" 2>&1)" || status=1
done

scripts/sycl-demo.sh || status=1
exit $status
