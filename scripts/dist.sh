#!/bin/bash
# Builds Zeolite and lays it out in $DIST, as support/settings/src/install.rs describes.
# With --with-tests the tests are built in the same run, so that nothing is compiled twice.
source "$(dirname "$0")/lib.sh"

command -v cargo >/dev/null || die "Rust is not installed; see rustup.rs"
command -v cc >/dev/null || need_apt gcc libc6-dev
need_apt ca-certificates libllvm22 clang-22 libze1 ocl-icd-libopencl1 ||
    say "building all the same; \`zeolite doctor\` will say what is missing"

products=(-p zeolite-cli -p zeolite-worker -p zeolite-fork-server -p ze-driver -p cl-on-ze -p zeolite-intel-sim)
[ "${1:-}" != --with-tests ] || products=(--workspace --lib --bins --tests)
cargo build --locked --profile "$PROFILE" "${products[@]}"

# `install` replaces a file rather than writing into it, so running programs are left alone.
# -C keeps an unchanged worker's time, and with it the cache.
place() { install -C -D -m "$1" "$2" "$DIST/$3"; }
place 755 "$BUILD/zeolite" bin/zeolite
place 755 "$BUILD/zeolite-worker" lib/zeolite/zeolite-worker
place 644 "$BUILD/libzeolite_fork_server.so" lib/zeolite/libzeolite_fork_server.so
place 644 "$BUILD/libzeolite_intel_sim.so" lib/zeolite/libzeolite_intel_sim.so
place 644 "$BUILD/libze_zeolite.so" lib/libze_zeolite.so.1
place 644 "$BUILD/libcl_on_ze.so" lib/libcl_on_ze.so.1
place 644 LICENSE share/doc/zeolite/LICENSE
for page in docs/*; do
    [ ! -f "$page" ] || place 644 "$page" "share/doc/zeolite/${page#docs/}"
done

completions() { "$DIST/bin/zeolite" completions "$1" | install -D -m 644 /dev/stdin "$DIST/share/$2"; }
completions bash bash-completion/completions/zeolite
completions zsh zsh/vendor-completions/_zeolite
completions fish fish/vendor_completions.d/zeolite.fish

# Debian 12's loader is too old for SYCL, so the tree carries its own. The C++ runtime that it needs
# lies apart, because `zeolite run` uses that only where the system's is older.
if need_new_loader; then
    from=$TOOLS/level-zero
    for library in "$from"/lib/libze_*.so.1; do
        place 644 "$library" "lib/zeolite/loader/${library##*/}"
    done
    # OpenMP's runtime opens the loader by its development name. This library is empty and depends on
    # the loader, so it stands for whichever one is in use.
    cc -shared -nostdlib -x c /dev/null -x none -Wl,--no-as-needed "$from/lib/libze_loader.so.1" -o "$BUILD/loader-alias.so"
    place 644 "$BUILD/loader-alias.so" lib/zeolite/loader-alias/libze_loader.so
    place 644 "$from/lib/libstdc++.so.6" lib/zeolite/libstdc++/libstdc++.so.6
    # Its debugging information is nine tenths of it.
    strip --strip-unneeded "$DIST/lib/zeolite/libstdc++/libstdc++.so.6"
    # conda-forge's packages lack two of the texts, which Debian has for the same projects.
    licence() { [ ! -f "$2" ] || place 644 "$2" "share/doc/zeolite/third-party/$1/${2##*/}"; }
    licence level-zero /usr/share/doc/libze1/copyright
    licence libstdc++ /usr/share/common-licenses/GPL-3
    licence libstdc++ "$from/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"
else
    say "no new Level Zero loader could be fetched; SYCL will need one (see \`zeolite doctor\`)"
fi
say "built $DIST"
