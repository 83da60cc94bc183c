# shellcheck shell=bash
# Sourced by every script. It moves to the repository's root and defines:
#   ROOT, TOOLS (fetched tools), BUILD (cargo's output), DIST (the tree that holds bin/zeolite)
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$ROOT"
TOOLS=$ROOT/.tools
PROFILE=${PROFILE:-release}
BUILD=$(realpath -m "${CARGO_TARGET_DIR:-target}/${PROFILE/#dev/debug}")
if [ "$PROFILE" = release ]; then DIST=$ROOT/dist; else DIST=$BUILD/dist; fi
VERSION=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PATH=$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin
export ROOT TOOLS PROFILE BUILD DIST VERSION

say() { echo "==> $*" >&2; }

die() {
    echo "error: $*" >&2
    exit 1
}

# Ends a suite that cannot run on this machine.
skip() {
    echo "skipped: $*" | tee -a "${TEST_SKIP_LOG:-/dev/null}"
    exit 77
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# need_apt PACKAGE...
need_apt() {
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian; assuming that the equivalents of these are installed: $*"
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == ii* ]] || missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] || "$ROOT/scripts/apt-install.sh" "${missing[@]}"
}

# need_pip NAME REQUIREMENT...: a virtual environment in $TOOLS/NAME that holds these.
need_pip() {
    local prefix=$TOOLS/$1
    shift
    is_provided "$prefix" "$*" && return
    say "installing $* into $prefix"
    python3 -c 'import ensurepip' 2>/dev/null || need_apt python3 python3-venv ca-certificates || return
    python3 -m venv "$prefix" && "$prefix/bin/pip" install --quiet "$@" && echo "$*" >>"$prefix/.provides"
}

# need_conda NAME SPEC...: an environment in $TOOLS/NAME that holds these, from conda-forge.
need_conda() {
    local prefix=$TOOLS/$1
    shift
    is_provided "$prefix" "$*" && return
    need_pip rattler py-rattler==0.30.0 || return
    say "installing $* into $prefix"
    "$TOOLS/rattler/bin/python" "$ROOT/scripts/conda_install.py" "$prefix" "$@" && echo "$*" >"$prefix/.provides"
}

is_provided() { grep -qxF -- "$2" "$1/.provides" 2>/dev/null; }

# A Level Zero loader that is new enough for SYCL, in $TOOLS/level-zero/lib.
need_new_loader() { need_conda level-zero level-zero=1.33.1; }
