// A direct Fourier sum: a sine and a cosine per term.
kernel void fourier(global float2 *out, global const float *signal, int length, float step)
{
    int k = get_global_id(0);
    float2 sum = (float2)(0.0f);
    for (int t = 0; t < length; t++) {
        float angle = step * k * t;
        sum += signal[t] * (float2)(cos(angle), -sin(angle));
    }
    out[k] = sum;
}
