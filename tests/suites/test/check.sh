#!/bin/bash
# `zeolite run --check` finds planted faults, and its options work.
source "$(dirname "$0")/../check/lib.sh"

expect_opencl cpu tests/suites/check/faults.cl
expect_random 0 6

cat >"$WORK/two.cl" <<'END'
kernel void overruns(global int* out) { out[get_global_id(0) + 1] = 1; }
kernel void races(global int* out) { out[0] = get_global_id(0); }
END
# reports STATUS KINDS OPTION...
reports() {
    local status=0 kinds
    "$DIST/bin/zeolite" run --device cpu "${@:3}" -- "$PYTHON" tests/suites/check/launch.py "$WORK/two.cl" \
        >/dev/null 2>"$WORK/errors" || status=$?
    kinds=$(sed -n 's/^zeolite: \([a-z ]*\): .*/\1/p' "$WORK/errors" | sort | paste -sd,)
    [ "$status $kinds" = "$1 $2" ] || die "${*:3} gave status $status and: $(cat "$WORK/errors")"
}
reports 66 'data race,out of bounds' --check
grep -q 'offset 512 of argument 0 `out`, of 512 bytes' "$WORK/errors" || die "the report lacks the argument"
reports 66 'out of bounds' --check=all,-races
printf '# On purpose.\nraces rac*\nall <source>:1\n' >"$WORK/suppressions"
reports 0 '' --check --check-suppress "$WORK/suppressions"
if "$DIST/bin/zeolite" run --check -- sh -c 'exit 3'; then die "the program's status is lost"; else [ $? = 3 ]; fi

# A kernel that counts on warps keeps its results, even beside loops that the checks have changed.
cat >"$WORK/two.cl" <<'END'
kernel void warps(global int* out, global int* in) {
    volatile local int tile[64];
    int id = get_local_id(0), seen = *out, expected;
    tile[id] = -1;
    barrier(CLK_LOCAL_MEM_FENCE);
    do seen = atomic_cmpxchg(out, expected = seen, seen + get_sub_group_size());
    while (seen != expected);
    while (atomic_inc(in) < 500) {}
    tile[id] = id;
    if (tile[id ^ 16] != (id ^ 16)) out[1000] = 1;
}
END
reports 0 '' --check=bounds
