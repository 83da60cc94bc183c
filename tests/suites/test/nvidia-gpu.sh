#!/bin/bash
# The device's own tests on a real GPU. scripts/check-nvidia.sh runs these and much more.
source "$(dirname "$0")/../nvidia/lib.sh"

has_gpu || skip "there is no NVIDIA GPU"
build_tests nvidia
device_tests
