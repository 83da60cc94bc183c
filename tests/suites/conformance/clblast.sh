#!/bin/bash
# CLBlast's own tests of every routine.
source "$(dirname "$0")/../clients/lib.sh"

need_apt clblast-tests
routines=(/usr/bin/clblast_test_x*)
check_clblast "${routines[@]#/usr/bin/clblast_test_}"
