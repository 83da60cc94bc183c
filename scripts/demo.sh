#!/bin/bash
# Draws a picture through the system's Level Zero loader, with the Rust example.
source "$(dirname "$0")/lib.sh"

need_apt clang-22 libze1
cargo build --locked --profile "$PROFILE" -p zeolite-examples
clang-22 --target=spirv64 -O0 -c examples/rust/mandelbrot.cl -o "$BUILD/mandelbrot.spv"
"$DIST/bin/zeolite" run --device "${ZEOLITE_DEVICE:-cpu}" -- \
    "$BUILD/mandelbrot" "$BUILD/mandelbrot.spv" "$DIST/mandelbrot.png"
