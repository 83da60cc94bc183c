#!/bin/bash
# Builds the SYCL example with DPC++, and runs it on the default device.
source "$(dirname "$0")/lib.sh"
source scripts/sycl.sh

need_dpcpp
say "building examples/sycl/nbody.cpp"
sycl_compiler -O2 examples/sycl/nbody.cpp -o "$BUILD/nbody"
"$DIST/bin/zeolite" run -- "$TOOLS/dpcpp/bin/sycl-ls"
"$DIST/bin/zeolite" run -- "$BUILD/nbody"
