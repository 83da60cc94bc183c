// An ordinary formula of the common functions.

kernel void plain(global float *restrict out, global const float *restrict in, int n)
{
    size_t i = get_global_id(0);
    float x = in[i] + 0.5f;
    out[i] = exp(-x) * sin(5.0f * x) + log(x) * cos(x) + pow(x, 1.7f);
}

kernel void vectors(global float *out, global const float *in, int n)
{
    int i = get_global_id(0);
    float4 x = vload4(i, in) + 0.5f;
    vstore4(exp(-x) * sin(5.0f * x) + log(x) * cos(x) + pow(x, 1.7f), i, out);
}
