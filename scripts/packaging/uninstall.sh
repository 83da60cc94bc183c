#!/bin/bash
# Removes what install.sh put under $PREFIX, and nothing else.
source "$(dirname "$0")/prefix.sh"

[ -f "$MANIFEST" ] || die "\`make install\` has put nothing under $TARGET"
remove_installation
say "removed Zeolite from $TARGET"
