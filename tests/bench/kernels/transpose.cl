// Transposes a square matrix through a padded tile.
kernel void transpose(global float *out, global const float *in, int n)
{
    local float tile[16][17];
    int lx = get_local_id(0), ly = get_local_id(1);
    int bx = get_group_id(0) * 16, by = get_group_id(1) * 16;
    if (bx + lx < n && by + ly < n)
        tile[ly][lx] = in[(by + ly) * n + bx + lx];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (by + lx < n && bx + ly < n)
        out[(bx + ly) * n + by + lx] = tile[lx][ly];
}
