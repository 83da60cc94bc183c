#!/bin/bash
# A seeded sample of dpnp's own tests, on the CPU. DPNP_SAMPLE sets its size; 0 runs all.
source "$(dirname "$0")/../../../scripts/lib.sh"
source scripts/sycl.sh

need_dpnp
"$TOOLS/dpnp/bin/python" tests/suites/dpnp/shipped.py --zeolite "$DIST/bin/zeolite" \
    --out "$BUILD/dpnp-results" --sample "${DPNP_SAMPLE:-10000}"
