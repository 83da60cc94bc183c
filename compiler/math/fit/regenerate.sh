#!/bin/sh
# Rewrites src/coefficients.rs. Needs Sollya (Debian's `sollya`).
set -eu
cd "$(dirname "$0")"
fitted=$(sollya --warnonstderr coefficients.sollya)
printf '%s\n' "$fitted" | rustfmt --edition 2024 >../src/coefficients.rs
