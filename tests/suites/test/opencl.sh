#!/bin/bash
# A quick sample of the OpenCL clients in `make conformance`, and the layer over the stock loader.
source "$(dirname "$0")/../clients/lib.sh"

check_clinfo
check_clblast xcopy
need_apt piglit
on cpu python3 tests/suites/clients/piglit.py '^(api|custom)@'
on cpu python3 tests/suites/clients/piglit.py '^program@' --every 25
ZEOLITE_SPECIALIZE=eager on cpu python3 tests/suites/clients/piglit.py '^program@' --every 31

need_new_loader || skip "no new Level Zero loader could be fetched"
TEST_ZE_LOADER=$TOOLS/level-zero/lib/libze_loader.so.1 \
    cargo test --quiet --locked --profile "$PROFILE" --workspace --test opencl -- another_level_zero
