#!/bin/bash
# oneMKL's GPU kernels against NumPy, and their speed.
source "$(dirname "$0")/../oneapi/lib.sh"

on_device "$DEVICE" "${PYTEST[@]}" tests/suites/oneapi/test_onemkl.py
on_device "$DEVICE" "$PYTHON" tests/suites/oneapi/onemkl_rates.py "${ONEMKL_SIZE:-1024}"
