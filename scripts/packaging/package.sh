#!/bin/bash
# Makes the tarball, the .deb and the wheel from $DIST, and leaves them there.
source "$(dirname "$0")/../lib.sh"

[ -d "$DIST/lib/zeolite/loader" ] || die "packages must carry a new Level Zero loader, and none could be fetched"
command -v python3 >/dev/null || need_apt python3
# Packages of a dev build are only for tests, which would rather be quick.
if [ "$PROFILE" = release ]; then level=6; else level=1; fi
stage=$(mktemp -d "$BUILD/package.XXXXXX")
trap 'rm -rf "$stage"' EXIT
umask 022

name=zeolite-$VERSION-linux-x86_64
scripts/packaging/bundle.sh "$stage/$name"
say "writing $name.tar.gz"
tar -C "$stage" --owner 0 --group 0 --sort name -I "gzip -$level" -cf "$DIST/$name.tar.gz" "$name" &
python3 -B scripts/packaging/wheel_backend.py "$stage/$name" "$DIST" $level
wait $!

say "writing zeolite_${VERSION}_amd64.deb"
deb=$stage/deb
mkdir -p "$deb"/{DEBIAN,usr,etc/OpenCL/vendors}
cp -r "$DIST"/{bin,lib,share} "$deb/usr"
mv "$deb/usr/share/doc/zeolite"/{LICENSE,copyright}
echo /usr/lib/libcl_on_ze.so.1 >"$deb/etc/OpenCL/vendors/zeolite.icd"
echo 'activate-noawait ldconfig' >"$deb/DEBIAN/triggers"
size=$(du -sk "$deb/usr" | cut -f 1)
sed "s/@VERSION@/$VERSION/; s/@SIZE@/$size/" scripts/packaging/control >"$deb/DEBIAN/control"
dpkg-deb --root-owner-group -Zgzip -z$level --build "$deb" "$DIST/zeolite_${VERSION}_amd64.deb" >/dev/null
