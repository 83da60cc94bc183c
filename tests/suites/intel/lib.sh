# shellcheck shell=bash
# Sourced by the Intel suites, in place of scripts/lib.sh. They go through DEVICES, which are the
# simulated GPUs or those that INTEL_DEVICE names, and set DEVICE for the functions below.
source "$(dirname "${BASH_SOURCE[0]}")/../clients/lib.sh"

read -ra DEVICES <<<"${INTEL_DEVICE:-intel-sim intel-sim:uhd770 intel-sim:a750 intel-sim:b580}"
DEVICE=${DEVICES[0]}
INTEL_ICD=/etc/OpenCL/vendors/intel.icd

is_simulated() { [[ $DEVICE == intel-sim* ]]; }

# The offline target of a simulated GPU.
target() {
    case $DEVICE in
    intel-sim:uhd770) echo xe-lp ;;
    intel-sim:a750) echo xe-hpg ;;
    intel-sim:b580) echo xe2 ;;
    *) echo gen9 ;;
    esac
}

on_our_driver() { on "$DEVICE" "$@"; }
on_intels_driver() { on "$DEVICE" env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS="$INTEL_ICD" "$@"; }

need_apt piglit
! is_simulated || need_apt clinfo intel-opencl-icd libigc-tools
on_our_driver true || die "$DEVICE cannot be opened; ZEOLITE_LOG=info says why"

# Whether Intel's driver can be run beside ours. Debian 12's does not know the B580.
has_intels_driver() {
    is_simulated || return
    [[ $(on_intels_driver clinfo --list) != *Device* ]] || return 0
    echo "skipped: Intel's driver on $DEVICE, which needs a newer one" | tee -a "${TEST_SKIP_LOG:-/dev/null}"
    return 1
}

# check_piglit PATTERN: the kernel tests whose names go on like this. Intel's driver runs them too,
# as a test of the simulator, but for those with images: it would need the sampler.
check_piglit() {
    local status=0 piglit=(python3 tests/suites/clients/piglit.py --exceptions)
    say "piglit on our driver"
    on_our_driver "${piglit[@]}" tests/suites/clients/piglit-exceptions.txt "^program@execute@$1" || status=1
    if has_intels_driver; then
        say "piglit on Intel's driver"
        local exceptions=(tests/suites/intel/piglit-exceptions.txt)
        [ "$(target)" = gen9 ] || exceptions+=(tests/suites/intel/piglit-exceptions-xe.txt)
        on_intels_driver "${piglit[@]}" <(cat "${exceptions[@]}") "^program@execute@(?!image|sampler)$1" || status=1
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

# Intel's driver is told to preempt between groups, as ours does.
check_state() {
    has_intels_driver || return 0
    say "the state that both drivers program"
    local reports launch=(/usr/lib/x86_64-linux-gnu/piglit/bin/cl-program-tester tests/suites/intel/launches.cl)
    reports=$(mktemp -d -p "$XDG_CACHE_HOME")
    ZEOLITE_SIM_REPORT=$reports/ours on_our_driver "${launch[@]}" >/dev/null &&
        NEOReadDebugKeys=1 ForcePreemptionMode=3 ZEOLITE_SIM_REPORT=$reports/intels on_intels_driver "${launch[@]}" >/dev/null &&
        python3 tests/suites/intel/compare_state.py "$reports/ours" "$reports/intels"
}
