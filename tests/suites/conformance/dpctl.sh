#!/bin/bash
# dpctl's own tests on the CPU, through Level Zero and through OpenCL.
source "$(dirname "$0")/../../../scripts/lib.sh"
source scripts/sycl.sh

need_apt g++ python3-dev
need_dpnp

say "left out of Level Zero: two tests that split the device by counts, which its adapters cannot do"
declare -A tests=(
    [level_zero:0]='not test_context_multi_device and not test_memory_copy_between_contexts'
    [opencl:cpu]=''
)
status=0
for selector in level_zero:0 opencl:cpu; do
    say "$selector"
    on_device cpu env ONEAPI_DEVICE_SELECTOR="$selector" "$TOOLS/dpnp/bin/python" \
        -m pytest -q --tb=short -p no:cacheprovider --pyargs dpctl.tests -k "${tests[$selector]}" || status=1
done
exit $status
