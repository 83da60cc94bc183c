#!/bin/bash
# The seeded sample of dpnp's tests on a GPU-typed device, where oneMKL uses its GPU kernels.
source "$(dirname "$0")/../oneapi/lib.sh"

"$PYTHON" tests/suites/dpnp/shipped.py --zeolite "$DIST/bin/zeolite" --device "$DEVICE" \
    --out "$BUILD/dpnp-gpu-results" --sample "${DPNP_SAMPLE:-10000}"
