#!/bin/bash
# OpenCV's UMat path against its CPU code.
source "$(dirname "$0")/../clients/lib.sh"

need_python_clients opencv-python-headless==5.1.0.95
on cpu "${PYTEST[@]}" tests/suites/clients/test_opencv.py
