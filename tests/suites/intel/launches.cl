/*!
[config]
name: Launches whose state is compared between drivers

[test]
name: plain
kernel_name: plain
dimensions: 1
global_size: 12 0 0
local_size: 6 0 0
arg_out: 0 buffer int[12] 0 1 2 3 4 5 6 7 8 9 10 11

[test]
name: local memory and a barrier
kernel_name: exchange
dimensions: 2
global_size: 48 2 0
local_size: 24 1 0
arg_out: 0 buffer int[96] repeat 23

[test]
name: private memory, in three dimensions
kernel_name: scratch
dimensions: 3
global_size: 10 6 4
local_size: 5 3 2
arg_out: 0 buffer int[240] repeat 7
!*/

__attribute__((intel_reqd_sub_group_size(16)))
kernel void plain(global int *out)
{
    out[get_global_id(0)] = get_global_id(0);
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void exchange(global int *out)
{
    local int cells[600];
    int own = get_local_id(0);
    cells[25 * own] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[48 * get_global_id(1) + get_global_id(0)] = own + cells[25 * (23 - own)];
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void scratch(global int *out)
{
    volatile int cells[400];
    int own = get_global_id(0) + 10 * get_global_id(1) + 60 * get_global_id(2);
    cells[own] = 7;
    out[own] = cells[own];
}
