# shellcheck shell=bash
# Sourced by the scripts that use an NVIDIA GPU, in place of scripts/lib.sh.
source "$(dirname "${BASH_SOURCE[0]}")/../../../scripts/lib.sh"

PROGRAMS=$BUILD/nvidia

has_gpu() { [[ $("$DIST/bin/zeolite" info --json) == *'"nvidia:0"'* ]]; }

# build_tests NAME...: leaves a link to each of these test programs in $PROGRAMS.
build_tests() {
    local name program
    mkdir -p "$PROGRAMS"
    for name; do
        program=$(cargo test --locked --profile "$PROFILE" --workspace --test "$name" --no-run \
            --message-format json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\/deps\/[^"]*\)".*/\1/p')
        ln -sfr "$program" "$PROGRAMS/$name"
    done
}

# Loading and freeing wait for the whole GPU, and a fault ends its process's use of it.
device_tests() {
    "$PROGRAMS/nvidia" --ignored --test-threads 1 --skip ptxas --skip faulting &&
        "$PROGRAMS/nvidia" --ignored faulting
}

# Needs scripts/sycl.sh.
build_matrix_products() {
    need_dpcpp
    mkdir -p "$PROGRAMS"
    sycl_compiler tests/bench/matrix/product.cpp -o "$PROGRAMS/joint_matrix"
}

matrix_products() {
    local commands=("'$DIST/bin/zeolite' run --device nvidia --as-intel -- '$PROGRAMS/joint_matrix'")
    if command -v nvcc >/dev/null; then
        nvcc -std=c++17 -O3 -arch=native tests/bench/matrix/product.cu -o "$PROGRAMS/wmma" || return
        commands+=("'$PROGRAMS/wmma'")
    else
        say "there is no nvcc, so the comparison with wmma is skipped"
    fi
    mkdir -p "$BUILD/bench/nvidia"
    python3 tests/suites/nvidia/matrices.py "${commands[@]}" | tee "$BUILD/bench/nvidia/matrices.md"
}

# benchmark OPTION...
benchmark() {
    # With no device chosen, the first GPU comes first and the CPU is in a context of all devices.
    ZEOLITE_DEVICE='' "$BUILD/zeolite-bench" --size gpu --output "$BUILD/bench/nvidia" \
        --runtime "Zeolite=$DIST/lib/libcl_on_ze.so.1" --runtime NVIDIA=libnvidia-opencl.so.1 "$@"
}
