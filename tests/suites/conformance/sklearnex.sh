#!/bin/bash
# scikit-learn-intelex on a GPU-typed device, against scikit-learn.
source "$(dirname "$0")/../oneapi/lib.sh"

need_pip dpnp scikit-learn-intelex-gpu==2026.2.0
on_device "$DEVICE" "${PYTEST[@]}" tests/suites/oneapi/test_sklearnex.py
