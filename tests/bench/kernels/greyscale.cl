// Byte vectors in, saturated bytes out.
kernel void greyscale(global uchar *out, global const uchar4 *pixels, int n)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    int4 p = convert_int4(pixels[i]);
    out[i] = convert_uchar_sat((88 * p.x + 170 * p.y + 33 * p.z + 128) >> 8);
}
