#!/bin/bash
# What can be checked of the NVIDIA device without one: ptxas assembles the PTX of every test
# kernel, and the driver lists the GPUs of a stand-in for libcuda.
source "$(dirname "$0")/../../../scripts/lib.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cc -shared -fPIC -o "$work/libcuda.so.1" devices/nvidia/tests/nvidia/libcuda.c
# expect_devices "NAME..." VARIABLE=VALUE...
expect_devices() {
    local found
    found=$(env LD_LIBRARY_PATH="$work" "${@:2}" "$DIST/bin/zeolite" info --json |
        python3 -c 'import json, sys; print(*(device["id"] for device in json.load(sys.stdin)["devices"]))')
    [ "$found" = "$1" ] || die "with ${*:2}, the devices are \"$found\" and should be \"$1\""
}
expect_devices "nvidia:0 nvidia:1 cpu"
expect_devices "nvidia:1 cpu" ZE_AFFINITY_MASK=1,2
expect_devices "nvidia:1" ZEOLITE_DEVICE=nvidia:1

need_pip ptxas nvidia-cuda-nvcc-cu12==12.9.86 || skip "ptxas could not be installed"
PTXAS=$(find "$TOOLS/ptxas" -name ptxas -type f)
export PTXAS
for source in tests/cases/*.cl tests/bench/kernels/*.cl examples/*/*.cl tests/suites/nvidia/*.cl; do
    "$DIST/bin/zeolite" compile "$source" --target sm_90 --emit asm -o "$work/kernel.ptx" >/dev/null
    "$PTXAS" -arch=sm_90 "$work/kernel.ptx" -o "$work/kernel.cubin" || die "ptxas refuses $source"
done
cargo test --quiet --locked --profile "$PROFILE" --workspace --test nvidia -- --ignored ptxas
