#!/bin/bash
# usage: check-nvidia.sh [build | run [PART...]]
#
# Checks this machine's first NVIDIA GPU: the device's tests, the API and kernel tests through Level
# Zero and OpenCL, the math sweep, piglit, SYCL, and the benchmark against its targets.
#
# `build` needs no GPU. `run` needs neither Rust nor a network, only the built checkout at the same
# path and the Debian packages below. With no argument the script does both. The parts are
# device, level-zero, opencl, math, piglit, sycl, matrices and speed, and all run by default.
source "$(dirname "$0")/../tests/suites/nvidia/lib.sh"
source scripts/sycl.sh

build() {
    need_apt clang-15 llvm-spirv-15 spirv-tools ocl-icd-opencl-dev piglit python3
    need_dpcpp
    build_tests nvidia level_zero opencl
    say "building the SYCL programs"
    local out=$PROGRAMS/sycl
    mkdir -p "$out"
    sycl_compiler -shared -fPIC tests/sycl/library.cpp -o "$out/libnothing.so"
    sycl_compiler -w -c tests/sycl/main.cpp -o "$out/main.o"
    sycl_compiler "$out"/{main.o,libnothing.so} tests/sycl/{runtime,kernels,graphs}.cpp -o "$out/tests"
    sycl_compiler "$out/main.o" tests/sycl/globals.cpp -o "$out/globals"
    sycl_compiler "$out/main.o" tests/sycl/virtual_functions.cpp -o "$out/virtual"
    sycl_compiler -Xclang -fsycl-allow-func-ptr "$out/main.o" tests/sycl/function_pointers.cpp -o "$out/pointers"
    sycl_compiler "$out/main.o" tests/sycl/matrices.cpp -o "$out/matrices"
    build_matrix_products
    sycl_compiler tests/sycl/assertion.cpp -o "$out/assertion"
    sycl_compiler examples/sycl/nbody.cpp -o "$out/nbody"
}

# One at a time, as CUDA makes every thread wait while one frees memory or loads code.
api_tests() { ZEOLITE_DEVICE=nvidia "$PROGRAMS/$1" --test-threads 1 "${@:2}"; }

math_sweep() { MATH_SAMPLES=20000 ZEOLITE_DEVICE=nvidia "$PROGRAMS/level_zero" math_accuracy:: --nocapture; }

piglit() { on_device nvidia python3 tests/suites/clients/piglit.py '^program@'; }

# sycl VARIABLE=VALUE
sycl() {
    local program status=0
    for program in tests globals virtual pointers nbody; do
        on_device nvidia env "$1" "$PROGRAMS/sycl/$program" || status=1
    done
    return $status
}

sycl_assertion() {
    local report
    ! report=$(on_device nvidia "$PROGRAMS/sycl/assertion" 2>&1) && grep 'Assertion `i != 5` failed' <<<"$report"
}

speed() {
    benchmark --parts kernels,launch,build && python3 tests/suites/nvidia/targets.py "$BUILD/bench/nvidia/results.md"
}

failed=()
# step TITLE COMMAND...
step() {
    say "$1"
    "${@:2}" || failed+=("$1")
}

part() {
    case $1 in
    device) step "the device" device_tests ;;
    # The sweep is a part of its own, and the native hosts always use the CPU.
    level-zero) step "Level Zero" api_tests level_zero --skip math_accuracy:: --skip native_hosts:: ;;
    opencl) step "OpenCL" api_tests opencl ;;
    math) step "math accuracy" math_sweep ;;
    piglit) step "piglit" piglit ;;
    sycl)
        step "SYCL" sycl SYCL_UR_USE_LEVEL_ZERO_V2=0
        step "SYCL, on the second adapter" sycl SYCL_UR_USE_LEVEL_ZERO_V2=1
        step "SYCL, on OpenCL" sycl ONEAPI_DEVICE_SELECTOR=opencl:gpu
        step "SYCL's assert" sycl_assertion
        step "joint_matrix" "$DIST/bin/zeolite" run --device nvidia --as-intel -- "$PROGRAMS/sycl/matrices"
        ;;
    matrices) step "matrix products" matrix_products ;;
    speed) step "the benchmark" speed ;;
    *) die "there is no part \"$1\"" ;;
    esac
}

run() {
    [ $# -gt 0 ] || set -- device level-zero opencl math piglit sycl matrices speed
    local name
    for name; do part "$name"; done
    [ ${#failed[@]} = 0 ] || die "failed: $(printf '%s; ' "${failed[@]}")"
    say "all passed"
}

phase=${1:-both}
[[ $phase = run || $# -le 1 && $phase =~ ^(build|both)$ ]] || die "usage: check-nvidia.sh [build | run [PART...]]"
[ "$phase" = run ] || scripts/dist.sh --with-tests
[ "$phase" != run ] || [ -x "$PROGRAMS/sycl/nbody" ] || die "nothing is built; start with \`$0 build\`"
[ "$phase" = build ] || has_gpu || die "there is no NVIDIA GPU; see \`zeolite doctor\`"
[ "$phase" = run ] || build
[ "$phase" = build ] || run "${@:2}"
