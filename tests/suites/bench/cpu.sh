#!/bin/bash
# The CPU device beside PoCL and Intel's runtime. BENCH holds options, such as
# BENCH="--quick --kernels triad,scan"; BENCH=--help lists them.
source "$(dirname "$0")/../../../scripts/lib.sh"
source scripts/sycl.sh

read -ra options <<<"${BENCH:-}"
runtimes=(--runtime "Zeolite=$DIST/lib/libcl_on_ze.so.1")
if need_conda pocl pocl-cpu=7.1; then
    runtimes+=(--runtime "PoCL=$TOOLS/pocl/lib/libpocl.so.2")
else
    say "PoCL could not be installed, and is left out"
fi
# The runtime needs the second package, and does not declare it.
if need_pip intel-opencl intel-opencl-rt==2026.2.1 intel-cmplr-lib-rt==2026.2.1; then
    runtimes+=(--runtime "Intel=$TOOLS/intel-opencl/lib/libintelocl.so")
else
    say "Intel's runtime could not be installed, and is left out"
fi
need_apt clpeak libclblast1 hashcat || say "clients that are not installed are left out"
if need_dpnp; then options+=(--python "$TOOLS/dpnp/bin/python"); fi

cargo build --locked --profile "$PROFILE" -p zeolite-bench
ZEOLITE_DEVICE=cpu "$BUILD/zeolite-bench" "${runtimes[@]}" --output "$BUILD/bench/cpu" "${options[@]}"
