#!/bin/bash
# Copies $DIST to $PREFIX, and touches nothing outside it.
source "$(dirname "$0")/prefix.sh"

[ -x "$DIST/bin/zeolite" ] || die "run \`make dist\` first, without sudo"
umask 022
{ mkdir -p -- "$TARGET" && [ -w "$TARGET" ]; } || die "cannot write to $TARGET; use sudo, or another PREFIX"

[ ! -f "$MANIFEST" ] || remove_installation
made=()
while IFS= read -r path; do
    if [ -f "$DIST/$path" ] || [ ! -d "$TARGET/$path" ]; then made+=("$path"); fi
done < <(cd "$DIST" && find bin lib share)
# Written first, so that an installation that fails half way can be removed too.
printf '%s\n' "${made[@]}" "${MANIFEST#"$TARGET"/}" | install -D -m 644 /dev/stdin "$MANIFEST"
for path in "${made[@]}"; do
    [ ! -f "$DIST/$path" ] || install -D -m "$(stat -c %a "$DIST/$path")" -- "$DIST/$path" "$TARGET/$path"
done
say "installed $TARGET/bin/zeolite"
