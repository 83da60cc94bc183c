# shellcheck shell=bash
# Sourced after lib.sh by the scripts that run SYCL programs.

# The DPC++ compiler, in $TOOLS/dpcpp.
need_dpcpp() {
    need_apt g++
    need_conda dpcpp dpcpp_linux-64=2025.3.2
}

# dpnp and dpctl with their tests, and Intel's CPU runtime to compare with, in $TOOLS/dpnp.
need_dpnp() {
    need_pip dpnp dpnp==0.20.0 dpctl==0.22.1 intel-opencl-rt==2026.2.1 pytest cython setuptools
}

# sycl_compiler ARGUMENT...: plain `icpx -fsycl`, for programs that find its runtime by themselves.
sycl_compiler() {
    "$TOOLS/dpcpp/bin/icpx" -fsycl -Wl,--disable-new-dtags,-rpath,"$TOOLS/dpcpp/lib" "$@"
}

# on_device DEVICE COMMAND...
on_device() { "$DIST/bin/zeolite" run --device "$1" -- "${@:2}"; }
