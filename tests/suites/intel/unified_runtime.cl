// For the triple `spir`: the struct has a pointer and a size_t of 32 bits.
typedef struct {
    char tag;
    global int *to;
    size_t at;
} Job;

kernel void reverse(global int *out, int addend)
{
    local int tile[32];
    Job job = {1, out, get_global_id(0)};
    tile[get_local_id(0)] = job.at + addend;
    barrier(CLK_LOCAL_MEM_FENCE);
    job.to[job.at] = tile[31 - get_local_id(0)] + job.tag;
}
