#!/bin/bash
# Installs Debian packages. Use need_apt, which calls this only for those that are missing.
source "$(dirname "$0")/lib.sh"

[ "$(id -u)" = 0 ] || command -v sudo >/dev/null || die "as root, run: apt-get install $*"
say "installing $*"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
# One broken third-party source need not stop us.
as_root "${apt[@]}" update || true

# Debian 12 has LLVM 22 in its security suite, which a root made by debootstrap does not list.
# That suite lies beside the main one, and is added for this installation only.
if ! apt-get -qq --simulate install "$@" >/dev/null 2>&1; then
    # shellcheck disable=SC2016 # The format is apt's, not the shell's.
    sources=$(apt-get indextargets --format '$(RELEASE) $(REPO_URI)')
    mirror=$(sed -n 's|^bookworm \(.*\)/$|\1|p' <<<"$sources" | grep -m 1 '/debian$') || true
    if [ -n "$mirror" ] && ! grep -q '^bookworm-security ' <<<"$sources"; then
        list=/etc/apt/sources.list.d/zeolite-temporary.list
        trap 'as_root rm -f "$list"' EXIT
        echo "deb $mirror-security bookworm-security main" | as_root tee "$list" >/dev/null
        as_root "${apt[@]}" update || true
    fi
fi
as_root "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null || die "could not install $*"
