# shellcheck shell=bash disable=SC2034
# Sourced by the suites of oneAPI's libraries, in place of scripts/lib.sh.
# ONEAPI_DEVICE=nvidia runs them on a real GPU.
source "$(dirname "${BASH_SOURCE[0]}")/../../../scripts/lib.sh"
source scripts/sycl.sh

need_dpnp
DEVICE=${ONEAPI_DEVICE:-cpu-as-gpu}
PYTHON=$TOOLS/dpnp/bin/python
PYTEST=("$PYTHON" -B -m pytest --quiet --tb=short -p no:cacheprovider)
