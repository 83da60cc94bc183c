#!/bin/bash
# Tests a real GPU, and writes what happened to intel-report.txt. INTEL_DEVICE names another device.
source "$(dirname "$0")/../../../scripts/lib.sh"

export INTEL_DEVICE=${INTEL_DEVICE:-intel}
REPORT=$BUILD/intel-report.txt

section() {
    printf '\n## %s\n' "$1"
    "${@:2}" 2>&1 || echo "(exit status $?)"
}

render_nodes() {
    local node
    for node in /sys/class/drm/renderD*/device; do
        [ -e "$node" ] || continue
        grep -E '^(DRIVER|PCI_ID|PCI_SUBSYS_ID)=' "$node/uevent"
        echo "REVISION=$(cat "$node/revision")"
        # A card's second region shows how much of its memory the host can map.
        sed -n '3s/^/BAR2=/p' "$node/resource"
    done
}

# Reading the kernel's log may need privileges; without them this says so.
kernel_messages() { dmesg | grep -E 'i915|\bxe\b' | tail -n 100; }

{
    echo "# Zeolite $VERSION ($(git describe --always --dirty 2>/dev/null)) on $INTEL_DEVICE"
    section Linux uname -srm
    section Processor grep -m1 'model name' /proc/cpuinfo
    section "Render nodes" render_nodes
    section Device env ZEOLITE_LOG=info ZEOLITE_DEVICE="$INTEL_DEVICE" "$DIST/bin/zeolite" info
    section "Quick tests" tests/suites/test/intel.sh
    [ -n "${QUICK:-}" ] || section "All tests" tests/suites/conformance/intel.sh
    section "Kernel messages" kernel_messages
} | tee "$REPORT"
say "please read $REPORT, and attach it to an issue"
