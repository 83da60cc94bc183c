#!/bin/bash
# Formatting, lints and types, for Rust, Python and shell.
source "$(dirname "$0")/../../../scripts/lib.sh"

for component in fmt clippy; do
    cargo $component --version >/dev/null 2>&1 || skip "install the Rust components rustfmt and clippy"
done
need_apt shellcheck
need_pip lint ruff==0.17.8 mypy==2.5.0

sources() { git ls-files --cached --others --exclude-standard -z -- "$@"; }
status=0
cargo fmt --all --check || status=1
cargo clippy --locked --workspace --all-targets -- -D warnings || status=1
sources '*.py' | xargs -0 "$TOOLS/lint/bin/ruff" check || status=1
sources '*.py' | xargs -0 "$TOOLS/lint/bin/ruff" format --check || status=1
sources '*.py' | xargs -0 "$TOOLS/lint/bin/mypy" || status=1
sources '*.sh' .ci/run | xargs -0 shellcheck --shell bash --exclude SC1091 --severity warning || status=1
exit $status
