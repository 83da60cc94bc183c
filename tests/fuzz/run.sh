#!/bin/bash
# usage: tests/fuzz/run.sh [SECONDS [TARGET...]]
# Fuzzes each target for that long, 600 s by default. What it finds is left in tests/fuzz/artifacts.
source "$(dirname "$0")/../../scripts/lib.sh"

seconds=${1:-600}
targets=("${@:2}")
[ ${#targets[@]} != 0 ] || targets=(binary cache options printf protocol spirv zebin)
[ -x "$DIST/bin/zeolite" ] || die "run \`make dist\` first"
need_apt g++ intel-opencl-icd
PATH=$TOOLS/cargo-fuzz/bin:$PATH
command -v cargo-fuzz >/dev/null || cargo install --debug --locked --root "$TOOLS/cargo-fuzz" cargo-fuzz

if [ ! -d tests/fuzz/corpus ]; then
    say "making seeds of our own kernels"
    mkdir -p tests/fuzz/corpus/{binary,cache,options,printf,protocol,spirv,zebin}
    cache=$(mktemp -d)
    while IFS= read -r kernel; do
        name=${kernel//\//-}.spv
        "$DIST/bin/zeolite" compile "$kernel" --emit spirv -o "tests/fuzz/corpus/spirv/$name" 2>/dev/null || continue
        ZEOLITE_CACHE_DIR=$cache "$DIST/bin/zeolite" compile --quiet "tests/fuzz/corpus/spirv/$name" \
            -o "tests/fuzz/corpus/binary/$name" 2>/dev/null || true
    done < <(git ls-files '*.cl')
    # After its checksum, an entry is what follows the tag of a `Reply::Compiled`.
    for entry in "$cache"/*.zeolite; do
        cp "$entry" tests/fuzz/corpus/cache
        { printf '\3' && tail -c +33 "$entry"; } >"tests/fuzz/corpus/protocol/${entry##*/}"
    done
    echo 'kernel void k(global int *p) { *p = 1; }' >"$cache/k.cl"
    for seed in {zebin,patchtokens}-{skl,skl\,tgllp}; do
        ocloc compile -q -file "$cache/k.cl" --format "${seed%-*}" -device "${seed#*-}" -options -cl-mad-enable \
            -output_no_suffix -out_dir tests/fuzz/corpus/zebin -output "$seed"
    done
    rm -r "$cache"
    echo '-D A=1 -DB="x y" -I /a\ b -U C -cl-std=CL3.0 -cl-fast-relaxed-math -Werror' >tests/fuzz/corpus/options/compile
    echo '-create-library -enable-link-options -ze-opt-disable -g' >tests/fuzz/corpus/options/link
    printf '%s\0\1\4\0\0\0\0\0\0\7\0\0\0\0\0\0\0' '%-08.3d %#v4hlx %*.*f %s %c %p %a %%' >tests/fuzz/corpus/printf/all
fi

# The parsers are safe Rust, so a sanitizer would only slow them down.
options=(--fuzz-dir tests/fuzz --sanitizer none --codegen-units 16)
cargo fuzz build "${options[@]}"
status=0
for target in "${targets[@]}"; do
    cargo fuzz run "${options[@]}" "$target" -- -max_total_time="$seconds" -max_len=16384 -timeout=30 || status=1
done
exit $status
