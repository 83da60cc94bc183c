#!/bin/bash
# The suites whose launches are too short to be tuned, again with a tuned variant for every launch.
source "$(dirname "$0")/../../../scripts/lib.sh"

ZEOLITE_SPECIALIZE=eager scripts/run-suites.sh conformance piglit sycl dpnp
