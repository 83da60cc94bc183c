// What the kernels need on the host, beside the definitions that each case brings.
#include <opencl-c-base.h>

#define OVERLOAD static __attribute__((overloadable))

size_t get_global_id(uint axis);
size_t get_local_id(uint axis);
size_t get_group_id(uint axis);
size_t get_local_size(uint axis);
void barrier(uint flags);

// Work-items change places only at barriers, so any update is atomic.
#define UPDATE(p, x, result) ({ __auto_type at = (p); __typeof__(+*at) b = (x), a = *at; *at = (result); a; })
#define atomic_add(p, x) UPDATE(p, x, (ulong)a + b)
#define atomic_sub(p, x) UPDATE(p, x, (ulong)a - b)
#define atomic_and(p, x) UPDATE(p, x, a & b)
#define atomic_or(p, x) UPDATE(p, x, a | b)
#define atomic_xor(p, x) UPDATE(p, x, a ^ b)
#define atomic_min(p, x) UPDATE(p, x, a < b ? a : b)
#define atomic_max(p, x) UPDATE(p, x, a > b ? a : b)
#define atomic_xchg(p, x) UPDATE(p, x, b)
#define atomic_cmpxchg(p, old, x) UPDATE(p, x, a == (old) ? b : a)
#define atomic_inc(p) atomic_add(p, 1)
#define atomic_dec(p) atomic_sub(p, 1)
#define atomic_fetch_add_explicit __opencl_atomic_fetch_add
#define atomic_fetch_sub_explicit __opencl_atomic_fetch_sub
#define atomic_fetch_and_explicit __opencl_atomic_fetch_and
#define atomic_fetch_or_explicit __opencl_atomic_fetch_or
#define atomic_fetch_xor_explicit __opencl_atomic_fetch_xor
#define atomic_fetch_min_explicit __opencl_atomic_fetch_min
#define atomic_fetch_max_explicit __opencl_atomic_fetch_max

