#!/bin/bash
# All of piglit's cl profile.
source "$(dirname "$0")/../clients/lib.sh"

need_apt piglit
on cpu python3 tests/suites/clients/piglit.py
