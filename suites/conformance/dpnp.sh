#!/bin/bash
# All of dpctl's tests and a seeded sample of dpnp's, on the CPU. DPNP_SAMPLE sets its size.
source "$(dirname "$0")/../../scripts/lib.sh"
source scripts/sycl.sh

need_dpnp
shipped() { "$TOOLS/dpnp/bin/python" tests/dpnp/shipped.py --zeolite "$DIST/bin/zeolite" "$@"; }
status=0
shipped dpctl --out "$BUILD/dpctl-results" --share 100 || status=1
shipped dpnp --out "$BUILD/dpnp-results" --share 99.5 --sample "${DPNP_SAMPLE:-10000}" || status=1
exit $status
