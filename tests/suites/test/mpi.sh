#!/bin/bash
# The MPI example: ranks keep to their cores, and share one cache.
source "$(dirname "$0")/../../../scripts/lib.sh"

[ "$(lscpu --parse=SOCKET,CORE | grep -v '^#' | sort -u | wc -l)" -ge 2 ] || skip "two cores are needed"
need_apt openmpi-bin libopenmpi-dev ocl-icd-opencl-dev
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mpicc -Wall -Werror examples/mpi/pi.c -lOpenCL -o "$work/pi"

ranks() {
    ZEOLITE_CACHE_DIR=$work/cache ZEOLITE_LOG=zeolite_jobs=debug ZEOLITE_SPECIALIZE=0 \
        mpirun --allow-run-as-root --mca btl self,vader -n 2 --bind-to hwthread \
        "$DIST/bin/zeolite" run --device cpu -- "$work/pi" 2>&1 | tee "$work/$1"
}
ranks cold
ranks warm
[ "$(grep -c 'compute units: 1$' "$work/warm")" = 2 ] || die "the ranks did not keep to their cores"
grep -q 'started compile worker' "$work/cold" || die "the first run compiled nothing"
! grep -q 'started compile worker' "$work/warm" || die "a rank did not find the shared cache"
