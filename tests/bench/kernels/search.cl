// A binary search per work-item.
kernel void search(global int *out, global const int *keys, global const int *sorted, int size)
{
    int i = get_global_id(0), key = keys[i];
    int low = 0, high = size;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    out[i] = low;
}
