# shellcheck shell=bash
# Sourced by the Intel suites, in place of scripts/lib.sh. INTEL_DEVICE=intel runs them on hardware.
source "$(dirname "${BASH_SOURCE[0]}")/../clients/lib.sh"

DEVICE=${INTEL_DEVICE:-intel-sim}
INTEL_ICD=/etc/OpenCL/vendors/intel.icd
need_apt intel-opencl-icd libigc-tools piglit

on_our_driver() { on "$DEVICE" "$@"; }
on_intels_driver() { on "$DEVICE" env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS="$INTEL_ICD" "$@"; }

# check_piglit ARGUMENT...: the kernel tests on both drivers. The simulator has no sampler, which
# Intel's driver needs for images; ours reads them as plain memory.
check_piglit() {
    local status=0 piglit=(python3 suites/clients/piglit.py "$@" --exceptions)
    say "piglit on our driver"
    on_our_driver "${piglit[@]}" suites/clients/piglit-exceptions.txt '^program@execute@' || status=1
    say "piglit on Intel's driver"
    on_intels_driver "${piglit[@]}" suites/intel/piglit-exceptions.txt '^program@execute@(?!image|sampler)' || status=1
    return $status
}

# check_level_zero FILTER...: the driver's own tests, which find the driver by themselves.
check_level_zero() {
    need_apt clang-15 llvm-spirv-15 spirv-tools g++ libze-dev
    local preload=
    [ "$DEVICE" != intel-sim ] || preload=$DIST/lib/zeolite/libzeolite_intel_sim.so
    ZEOLITE_DEVICE=$DEVICE LD_PRELOAD=$preload \
        cargo test --quiet --locked --profile "$PROFILE" --workspace --test level_zero -- "$@"
}
