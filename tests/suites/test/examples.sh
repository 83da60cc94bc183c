#!/bin/bash
# The C and Rust examples, each of which checks its own result.
source "$(dirname "$0")/../../../scripts/lib.sh"

need_apt clang-22 libze-dev gcc
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

clang-22 --target=spirv64 -c examples/c/saxpy.cl -o "$work/saxpy.spv"
cc -Wall -Wextra -Werror examples/c/saxpy.c -lze_loader -o "$work/saxpy"
"$DIST/bin/zeolite" run -- "$work/saxpy" "$work/saxpy.spv"

clang-22 --target=spirv64 -O0 -c examples/rust/mandelbrot.cl -o "$work/mandelbrot.spv"
"$DIST/bin/zeolite" run -- "$BUILD/mandelbrot" "$work/mandelbrot.spv" "$work/mandelbrot.png"
[ -s "$work/mandelbrot.png" ]
