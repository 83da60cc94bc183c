// Rounds of multiplication, rotation and exclusive or.

kernel void plain(global uint *restrict out, global const uint *restrict in, int n)
{
    size_t i = get_global_id(0);
    uint h = in[i];
    for (uint round = 0; round < 16; round++)
        h = rotate((h ^ h >> 16) * 0x85ebca6bu, 13u) + round;
    out[i] = h;
}

kernel void vectors(global uint *out, global const uint *in, int n)
{
    int i = get_global_id(0);
    uint4 h = vload4(i, in);
    for (uint round = 0; round < 16; round++)
        h = rotate((h ^ h >> 16) * 0x85ebca6bu, (uint4)13) + round;
    vstore4(h, i, out);
}
