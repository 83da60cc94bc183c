#!/bin/bash
# OpenVINO's GPU plugin against its CPU plugin.
source "$(dirname "$0")/../clients/lib.sh"

need_python_clients openvino==2026.5.1
on cpu-as-gpu "${PYTEST[@]}" tests/suites/clients/test_openvino.py
