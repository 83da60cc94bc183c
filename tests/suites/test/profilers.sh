#!/bin/bash
# gdb and perf name the kernel that is running, and gdb and `zeolite compile` give its lines.
source "$(dirname "$0")/../../../scripts/lib.sh"

need_apt gdb ocl-icd-opencl-dev
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cc -Wall -Werror examples/opencl/squares.c -lOpenCL -o "$work/squares"
run() { "$DIST/bin/zeolite" run --device cpu -- "$@"; }

# shellcheck disable=SC2016 # $$ is the inner shell's, which becomes the program.
ZEOLITE_PERF_MAP=1 run sh -c 'echo $$ >"$1.pid" && exec "$1"' sh "$work/squares"
map=/tmp/perf-$(cat "$work/squares.pid").map
mv "$map" "$work/map"
grep -E '^[0-9a-f]+ [0-9a-f]+ square$' "$work/map" || die "$map does not name the kernel"

printf 'kernel void pick(global int* a, global int* at) {\n    a[get_global_id(0)] = a[at[get_global_id(0)]];\n}\n' >"$work/pick.cl"
"$DIST/bin/zeolite" compile "$work/pick.cl" 2>&1 | grep -F 'pick.cl:2: ' || die "the gather has no line"

gdb --batch -ex run true 2>&1 | grep -q 'exited normally' || skip "gdb may not trace programs here"
run gdb --batch -ex 'set breakpoint pending on' -ex 'break square' -ex run -ex 'backtrace 1' "$work/squares" >"$work/gdb" 2>&1
grep -E '^#0 .* square \(\) at <source>:[23]$' "$work/gdb" || die "gdb did not stop at a line of the kernel: $(cat "$work/gdb")"
