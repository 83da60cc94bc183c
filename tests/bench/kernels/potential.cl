// A screened potential in double precision.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void potential(global double *out, global const float4 *charges, int count, float spacing)
{
    int i = get_global_id(0);
    double x = i * (double)spacing, sum = 0.0;
    for (int j = 0; j < count; j++) {
        double4 q = convert_double4(charges[j]);
        double r = sqrt((x - q.x) * (x - q.x) + q.y * q.y + q.z * q.z + 0.01);
        sum += q.w * exp(-r) / r;
    }
    out[i] = sum;
}
