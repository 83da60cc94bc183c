// Each work-item keeps a 4 x 4 block of the product in private arrays.
kernel __attribute__((reqd_work_group_size(16, 16, 1)))
void matmul_blocked(global float *restrict c, global const float *restrict a,
                    global const float *restrict b, int n)
{
    local float ta[16][65], tb[16][64];
    int lx = get_local_id(0), ly = get_local_id(1);
    int col = get_group_id(0) * 64, row = get_group_id(1) * 64;
    float sum[4][4] = {{0.0f}};
    for (int t = 0; t < n; t += 16) {
        for (int w = 0; w < 4; w++) {
            ta[lx][ly + 16 * w] = a[(row + ly + 16 * w) * n + t + lx];
            tb[ly][lx + 16 * w] = b[(t + ly) * n + col + lx + 16 * w];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) {
            float right[4];
            for (int j = 0; j < 4; j++)
                right[j] = tb[k][lx + 16 * j];
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sum[i][j] += ta[k][ly + 16 * i] * right[j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            c[(row + ly + 16 * i) * n + col + lx + 16 * j] = sum[i][j];
}
