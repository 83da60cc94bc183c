#!/bin/bash
# oneDNN's GPU engine under --as-intel, against its CPU engine on Intel's CPU runtime.
source "$(dirname "$0")/../oneapi/lib.sh"

need_pip dpnp onednn==2026.1.0
eval "$(VIRTUAL_ENV=$TOOLS/dpnp "$DIST/bin/zeolite" env --as-intel --device "$DEVICE")"
OCL_ICD_FILENAMES=$OCL_ICD_FILENAMES:$TOOLS/dpnp/lib/libintelocl.so \
    ONEAPI_DEVICE_SELECTOR='level_zero:gpu;opencl:cpu' "${PYTEST[@]}" tests/suites/oneapi/test_onednn.py
