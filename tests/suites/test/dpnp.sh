#!/bin/bash
# A few dpnp operations of each kind against NumPy, through both Unified Runtime adapters.
source "$(dirname "$0")/../../../scripts/lib.sh"
source scripts/sycl.sh

need_dpnp || skip "dpnp could not be installed"
for v2 in 0 1; do
    on_device cpu env SYCL_UR_USE_LEVEL_ZERO_V2=$v2 "$TOOLS/dpnp/bin/python" tests/suites/dpnp/quick.py
done
