#!/bin/bash
# Every SPIR-V module in the dpnp and dpctl wheels compiles to machine code for the CPU.
source "$(dirname "$0")/../../../scripts/lib.sh"
source scripts/sycl.sh

need_dpnp
on_device cpu env ZEOLITE_CACHE=0 "$TOOLS/dpnp/bin/python" tests/suites/dpnp/compile_modules.py "$@"
