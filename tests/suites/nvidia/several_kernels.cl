// Kernels whose code would share names in one module, and which use every texture instruction.

__attribute__((noinline)) int square(int x) { return x * x; }

kernel void first(global int *p, local int *q) {
    local int tile[64];
    tile[p[0]] = q[p[1]] = square(p[2]);
    barrier(CLK_LOCAL_MEM_FENCE);
    p[3] = tile[3] + q[2];
}

// Arguments of this size need a later version of PTX.
typedef struct { int items[2000]; } Table;

kernel void second(global int *p, local int *q, Table table) {
    q[p[0]] = square(table.items[p[1]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    p[2] = q[2];
}

// The first has a second entry, which takes the name of the other.
kernel void twice(global int *p) { p[get_global_id(0)] *= 2; }
kernel void twice_x4(global int *p) { *p = square(*p); }

kernel void reads(global float4 *p, sampler_t s, image1d_buffer_t a, image1d_t b, image1d_array_t c, image2d_t d,
                  image2d_array_t e, image3d_t f) {
    float4 at = *p;
    *p = convert_float4(read_imageui(a, (int)at.x)) + read_imagef(b, s, at.x) + read_imagef(c, s, at.xy) +
         read_imagef(d, s, at.xy) + read_imagef(e, s, at) + read_imagef(f, s, at);
}

kernel void writes(int4 at, write_only image1d_array_t a, write_only image2d_t b, write_only image2d_array_t c,
                   write_only image3d_t d) {
    write_imagei(a, at.xy, at);
    write_imagef(b, at.xy, as_float4(at));
    write_imageui(c, at, as_uint4(at));
    write_imagef(d, at, as_float4(at));
}
