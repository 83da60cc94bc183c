// Counts random points in a circle, with a 64-bit generator.
uint next_random(ulong *state)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    uint mixed = (uint)(((*state >> 18) ^ *state) >> 27);
    return rotate(mixed, (uint)(*state >> 59));
}

kernel void monte_carlo(global int *hits, int samples)
{
    ulong state = get_global_id(0);
    int count = 0;
    for (int i = 0; i < samples; i++) {
        uint x = next_random(&state) >> 17, y = next_random(&state) >> 17;
        if (x * x + y * y < 1u << 30)
            count++;
    }
    hits[get_global_id(0)] = count;
}
