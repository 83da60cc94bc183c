// The distance from each point to its nearest centre; a point's features lie side by side.
kernel void kmeans(global float *out, global const float *points, global const float *centres,
                   int n, int clusters, int features)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    float best = FLT_MAX;
    for (int c = 0; c < clusters; c++) {
        float squares = 0.0f;
        for (int f = 0; f < features; f++) {
            float d = points[i * features + f] - centres[c * features + f];
            squares += d * d;
        }
        if (squares < best)
            best = squares;
    }
    out[i] = sqrt(best);
}
