#!/bin/sh
# Rewrites src/coefficients.rs and src/cpu_coefficients.rs. Needs Sollya (Debian's `sollya`).
set -eu
cd "$(dirname "$0")"
fit() {
    fitted=$(sollya --warnonstderr "$1.sollya")
    printf '%s\n' "$fitted" | rustfmt --edition 2024 >"../src/$2.rs"
}
fit coefficients coefficients
fit cpu cpu_coefficients
