# shellcheck shell=bash
# Sourced by the Intel suites, in place of scripts/lib.sh. INTEL_DEVICE=intel runs them on hardware.
source "$(dirname "${BASH_SOURCE[0]}")/../clients/lib.sh"

DEVICE=${INTEL_DEVICE:-intel-sim}
INTEL_ICD=/etc/OpenCL/vendors/intel.icd

is_simulated() { [ "$DEVICE" = intel-sim ]; }
on_our_driver() { on "$DEVICE" "$@"; }
on_intels_driver() { on intel-sim env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS="$INTEL_ICD" "$@"; }

need_apt piglit
! is_simulated || need_apt intel-opencl-icd libigc-tools
on_our_driver true || die "$DEVICE cannot be opened; ZEOLITE_LOG=info says why"

# check_piglit PATTERN: the kernel tests whose names go on like this. Intel's driver runs them too,
# as a test of the simulator, but for those with images: it would need the sampler.
check_piglit() {
    local status=0 piglit=(python3 tests/suites/clients/piglit.py --exceptions)
    say "piglit on our driver"
    on_our_driver "${piglit[@]}" tests/suites/clients/piglit-exceptions.txt "^program@execute@$1" || status=1
    if is_simulated; then
        say "piglit on Intel's driver"
        on_intels_driver "${piglit[@]}" tests/suites/intel/piglit-exceptions.txt "^program@execute@(?!image|sampler)$1" || status=1
    fi
    return $status
}

# check_api level_zero|opencl FILTER...: our own tests, which find the libraries by themselves.
check_api() {
    need_apt clang-15 llvm-spirv-15 spirv-tools g++ libze-dev
    local preload=
    ! is_simulated || preload=$DIST/lib/zeolite/libzeolite_intel_sim.so
    ZEOLITE_DEVICE=$DEVICE LD_PRELOAD=$preload \
        cargo test --quiet --locked --profile "$PROFILE" --workspace --test "$1" -- "${@:2}"
}

check_state() {
    say "the state that both drivers program"
    local reports launch=(/usr/lib/x86_64-linux-gnu/piglit/bin/cl-program-tester tests/suites/intel/launches.cl)
    reports=$(mktemp -d -p "$XDG_CACHE_HOME")
    ZEOLITE_SIM_REPORT=$reports/ours on_our_driver "${launch[@]}" >/dev/null &&
        ZEOLITE_SIM_REPORT=$reports/intels on_intels_driver "${launch[@]}" >/dev/null &&
        python3 tests/suites/intel/compare_state.py "$reports/ours" "$reports/intels"
}
