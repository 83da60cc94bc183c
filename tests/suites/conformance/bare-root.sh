#!/bin/bash
# The packages in a Debian 12 root that has no LLVM, clang or Level Zero loader, run by `nobody`.
source "$(dirname "$0")/../../../scripts/lib.sh"

[ "$(id -u)" = 0 ] || skip "making a root needs root"
unshare --mount true || skip "mount namespaces are not allowed here"
need_apt debootstrap libze-dev ocl-icd-opencl-dev python3-venv
# shellcheck disable=SC2016 # The format is apt's, not the shell's.
mirror=$(apt-get indextargets --format '$(RELEASE) $(REPO_URI)' | sed -n 's|^bookworm \(.*/debian\)/$|\1|p' | tail -n 1)
[ -n "$mirror" ] || skip "apt knows no mirror of Debian 12"

scripts/packaging/package.sh
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant minbase --include python3-venv,ocl-icd-libopencl1 bookworm "$root" "$mirror" >/dev/null

home="/home/a user"
mkdir "$root$home"
cp "$DIST"/zeolite[-_]"$VERSION"* examples/c/saxpy.cl examples/python/{matmul,squares}.py "$root$home"
cc examples/c/saxpy.c -lze_loader -o "$root$home/saxpy"
cc examples/opencl/squares.c -lOpenCL -o "$root$home/squares"
/usr/bin/python3 -m venv "$TOOLS/download"
"$TOOLS/download/bin/pip" download --quiet --dest "$TOOLS/download/wheels" dpnp pyopencl
cp -r "$TOOLS/download/wheels" "$root$home"
chown -R nobody "$root$home"

# inside USER SCRIPT
inside() {
    say "$2"
    # shellcheck disable=SC2016 # These are the inner shell's arguments.
    unshare --mount sh -ec 'mount -t proc proc "$1/proc"; mount --rbind /sys "$1/sys"; shift; exec chroot "$@"' \
        sh "$root" --userspec "$1" "$root" env -i -C "$home" HOME="$home" PATH=/usr/sbin:/usr/bin:/sbin:/bin bash -ec "$2"
}
clients='zeolite cache clear; zeolite doctor; zeolite compile saxpy.cl --emit spirv -o saxpy.spv
    zeolite run -- ./saxpy saxpy.spv; zeolite run -- ./squares'

inside nobody "tar xf zeolite-*.tar.gz; PATH=\$PWD/zeolite-$VERSION-linux-x86_64/bin:\$PATH; $clients"
inside nobody "python3 -m venv env; . env/bin/activate; pip install --quiet --no-index zeolite-*.whl; $clients"
for pair in pyopencl:squares dpnp:matmul; do
    inside nobody "env/bin/python -m pip install --quiet --no-index --no-compile --find-links wheels ${pair%:*}
        env/bin/zeolite run -- env/bin/python ${pair#*:}.py
        env/bin/python -c 'import zeolite; zeolite.activate(); import ${pair#*:}'"
done

echo "deb $mirror-security bookworm-security main" >>"$root/etc/apt/sources.list"
inside root 'apt-get -qq update; apt-get -qq install --no-install-recommends ./zeolite_*.deb >/dev/null'
inside nobody "$clients; ./squares"
