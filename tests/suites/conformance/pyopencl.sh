#!/bin/bash
# PyOpenCL's arrays, reductions, scans, sorts and random numbers, against NumPy.
source "$(dirname "$0")/../clients/lib.sh"

need_python_clients pyopencl==2026.1.5
on cpu "${PYTEST[@]}" tests/suites/clients/test_pyopencl.py
