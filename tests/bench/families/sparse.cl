// A matrix in compressed rows times a vector.

kernel void plain(global float *restrict y, global const int *restrict starts,
                  global const int *restrict columns, global const float *restrict values,
                  global const float *restrict x, int rows)
{
    size_t row = get_global_id(0);
    float sum = 0.0f;
    for (size_t k = starts[row], end = starts[row + 1]; k < end; k++)
        sum += values[k] * x[columns[k]];
    y[row] = sum;
}

kernel void guarded(global float *y, global const int *starts, global const int *columns,
                    global const float *values, global const float *x, int rows)
{
    int row = get_global_id(0);
    if (row >= rows)
        return;
    y[row] = 0.0f;
    for (int k = starts[row]; k < starts[row + 1]; k++)
        y[row] += values[k] * x[columns[k]];
}
