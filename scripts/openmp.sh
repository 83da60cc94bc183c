# shellcheck shell=bash
# Sourced after lib.sh and sycl.sh by the scripts that run OpenMP programs.

# conda-forge's icx lacks the offload runtime and the device libraries, which PyPI has.
need_openmp() {
    local runtime=intel-openmp==2025.3.2
    need_dpcpp
    [ ! -f "$TOOLS/dpcpp/lib/libomptarget.so" ] || return 0
    need_pip rattler py-rattler==0.30.0
    say "installing $runtime into $TOOLS/dpcpp"
    "$TOOLS/rattler/bin/pip" install --quiet --no-deps --prefix "$TOOLS/dpcpp" $runtime
}

# The compiler's own runtime refuses `requires unified_shared_memory` on any device.
need_new_openmp() { need_pip openmp intel-openmp==2026.2.1 intel-cmplr-lib-rt==2026.2.1; }

# openmp_compiler RUNTIME SOURCE ARGUMENT...: for a program that finds the runtime in $TOOLS/RUNTIME by itself.
openmp_compiler() {
    local compiler=icx
    [[ $2 != *.cpp ]] || compiler=icpx
    "$TOOLS/dpcpp/bin/$compiler" -fiopenmp -fopenmp-targets=spir64 \
        -Wl,--disable-new-dtags,-rpath,"$TOOLS/$1/lib:$TOOLS/dpcpp/lib" "${@:2}" -lm
}
