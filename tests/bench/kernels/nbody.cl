// All pairs of bodies, in float4 arithmetic.
kernel void nbody(global float4 *forces, global const float4 *bodies, int n)
{
    int i = get_global_id(0);
    float4 own = bodies[i], force = (float4)(0.0f);
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float4 d = (float4)(other.xyz - own.xyz, 0.0f);
        float inverse = rsqrt(dot(d, d) + 0.01f);
        force += d * (other.w * inverse * inverse * inverse);
    }
    forces[i] = force;
}
