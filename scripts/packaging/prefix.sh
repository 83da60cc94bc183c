# shellcheck shell=bash
# Sourced by install.sh and uninstall.sh.
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

[ -n "${PREFIX:-}" ] || die "PREFIX is empty"
TARGET=$(realpath -m -- "${DESTDIR:+$DESTDIR/}${PREFIX/#\~\//$HOME/}")
# What an installation made, one path a line, relative to the prefix; each folder before its contents.
MANIFEST=$TARGET/lib/zeolite/installed-files

# Folders that hold anything else by now stay.
remove_installation() {
    local paths path
    mapfile -t paths < <(tac "$MANIFEST")
    for path in "${paths[@]}"; do
        if [ -d "$TARGET/$path" ]; then
            rmdir --ignore-fail-on-non-empty -- "$TARGET/$path"
        else
            rm -f -- "$TARGET/$path"
        fi
    done
}
