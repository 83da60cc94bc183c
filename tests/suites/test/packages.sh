#!/bin/bash
# Each package, away from the checkout in a path with a space, runs a Level Zero and an OpenCL
# program for a user who is not root. tests/suites/conformance/bare-root.sh tries them without LLVM.
source "$(dirname "$0")/../../../scripts/lib.sh"

need_apt libze-dev ocl-icd-opencl-dev python3-venv
work=$(mktemp -d "/tmp/zeolite packages.XXXXXX")
trap 'rm -rf "$work" "$DIST"/zeolite[-_]"$VERSION"*' EXIT
chmod 755 "$work"
umask 022
scripts/packaging/package.sh
cc examples/c/saxpy.c -lze_loader -o "$work/saxpy"
cc examples/opencl/squares.c -lOpenCL -o "$work/squares"
cp examples/c/saxpy.cl "$work"
mkdir -m 777 "$work/home"

as_user() {
    local drop=()
    [ "$(id -u)" != 0 ] || drop=(setpriv --reuid nobody --regid nogroup --clear-groups)
    (cd "$work" && "${drop[@]}" env -i PATH=/usr/bin:/bin HOME="$work/home" "$@")
}

# try PREFIX LLVM: the installation works, with the LLVM that lies under that path.
try() {
    say "trying $1"
    local zeolite=$1/bin/zeolite
    as_user "$zeolite" doctor | tee "$work/doctor"
    grep -qF "LLVM               $2" "$work/doctor" || die "LLVM was not taken from $2"
    as_user "$zeolite" compile saxpy.cl --emit spirv -o home/saxpy.spv
    as_user "$zeolite" run -- ./saxpy home/saxpy.spv
    as_user "$zeolite" run -- ./squares
}

tar -C "$work" -xf "$DIST/zeolite-$VERSION-linux-x86_64.tar.gz"
try "$work/zeolite-$VERSION-linux-x86_64" "$work"

/usr/bin/python3 -m venv "$work/venv"
"$work/venv/bin/python" -m pip install --quiet --no-index "$DIST"/zeolite-"$VERSION"-*.whl
try "$work/venv" "$work"
as_user venv/bin/python -c 'import subprocess, zeolite; zeolite.activate(); subprocess.check_call("./squares")'

deb=$DIST/zeolite_${VERSION}_amd64.deb
dpkg-deb --extract "$deb" "$work/deb"
try "$work/deb/usr" /usr
[ -f "$work/deb$(cat "$work/deb/etc/OpenCL/vendors/zeolite.icd")" ] || die "the .deb registers no driver"

mkdir -p "$work/prefix/bin"
touch "$work/prefix/bin/another-program"
PREFIX=$work/prefix scripts/packaging/install.sh
try "$work/prefix" /usr
PREFIX=$work/prefix scripts/packaging/uninstall.sh
[ "$(cd "$work/prefix" && find . | sort | xargs)" = ". ./bin ./bin/another-program" ] ||
    die "uninstalling did not leave the prefix as it was"
