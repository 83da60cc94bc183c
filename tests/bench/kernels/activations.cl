// A chain of the less common functions.
kernel void activations(global float *out, global const float *in, int n)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    float x = 4.0f * in[i] - 2.0f;
    for (int layer = 0; layer < 4; layer++)
        x = tanh(x) + 0.5f * erf(x) + 0.25f * pow(fabs(x) + 0.5f, 0.7f) + 0.1f * atan2(x, 1.5f);
    out[i] = x;
}
