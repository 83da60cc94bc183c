/* A stand-in for libcuda with three GPUs, one of them too old. Operations happen at once. As in
 * CUDA, the addresses of device memory are only reserved on the host; its bytes lie elsewhere.
 * It enforces the rules that the device must keep: a current context,
 * the limits of a grid, no page registered twice, no copy across the edge of a registration.
 * As in CUDA, giving back memory or a module waits for every kernel that is running.
 * It runs no PTX, but acts out the kernels of the tests, which it knows by name. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { OK = 0, INVALID = 1, NO_MEMORY = 2, NOT_INITIALISED = 3, NO_CONTEXT = 201, NOT_READY = 600, FAULT = 700, REGISTERED = 712 };
enum { PAGEABLE, HOST, DEVICE, MAX_RANGES = 4096, MAX_KERNELS = 4096, MEMORY_BYTES = 1 << 30 };

/* `gpu` is the context of the only GPU whose kernels can reach it, or 0. */
typedef struct { char *start; size_t size; int kind; char *bytes; intptr_t gpu; } Range;
/* Work does not finish before the kernel with the number `gate`; 0 stands for none. */
typedef struct { int gate; } Stream;
typedef struct { int gate; double milliseconds; } Event;
typedef struct { size_t origin[3], level; int kind; char *host, *device; void *array, *reserved; size_t pitch, height; } Side;
typedef struct { Side from, to; size_t row_bytes, rows, slices; } Copy3d;

static Range ranges[MAX_RANGES];
static pthread_mutex_t ranges_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int context_depth;
static _Thread_local intptr_t contexts[16];
static _Atomic int sticky_error, opened_contexts, modules, waiting_kernels;
static _Atomic int is_paused, stream_waits, graph_launches, prefetched_bytes, last_advice, copied_bytes;
/* Each waiting kernel runs until the word that this points at is not zero. */
static volatile int *flags[MAX_KERNELS];

#define ENTER() do { if (!context_depth) return NO_CONTEXT; if (sticky_error) return sticky_error; } while (0)

static Range find(const char *start, size_t size)
{
    Range found = {0};
    pthread_mutex_lock(&ranges_lock);
    for (int i = 0; i < MAX_RANGES; i++)
        if (ranges[i].start < start + size && start < ranges[i].start + ranges[i].size)
            found = ranges[i];
    pthread_mutex_unlock(&ranges_lock);
    return found;
}

static char *bytes_at(const char *address)
{
    Range range = find(address, 1);
    return range.bytes ? range.bytes + (address - range.start) : (char *)address;
}

static int replace(const char *old_start, Range range)
{
    int i = 0;
    pthread_mutex_lock(&ranges_lock);
    while (i < MAX_RANGES && ranges[i].start != old_start)
        i++;
    if (i < MAX_RANGES)
        ranges[i] = range;
    pthread_mutex_unlock(&ranges_lock);
    return i < MAX_RANGES ? OK : INVALID;
}

static int crosses_an_edge(const char *start, size_t size)
{
    Range range = find(start, size);
    return range.kind != PAGEABLE && (start < range.start || start + size > range.start + range.size);
}

static int is_running(int kernel)
{
    pthread_mutex_lock(&ranges_lock);
    if (flags[kernel] && *flags[kernel])
        flags[kernel] = NULL;
    int running = flags[kernel] != NULL;
    pthread_mutex_unlock(&ranges_lock);
    return running;
}

static void wait_for_all_kernels(void)
{
    for (int kernel = 1; kernel <= waiting_kernels; kernel++)
        while (is_running(kernel)) {}
}

int stand_in_opened_contexts(void) { return opened_contexts; }

/* While it is paused, no event is over. */
int stand_in_pause(char *on) { return is_paused = on != NULL; }
int stand_in_stream_waits(void) { return stream_waits; }
int stand_in_graph_launches(void) { return graph_launches; }
int stand_in_prefetched_bytes(void) { return prefetched_bytes; }
int stand_in_last_advice(void) { return last_advice; }
int stand_in_copied_bytes(void) { return copied_bytes; }
int stand_in_is_on_a_gpu(char *address) { return find(address, 1).kind == DEVICE; }

int stand_in_is_locked(char *address) { return find(address, 1).kind == HOST; }

int stand_in_resources(void)
{
    int count = modules;
    pthread_mutex_lock(&ranges_lock);
    for (int i = 0; i < MAX_RANGES; i++)
        count += ranges[i].kind != PAGEABLE;
    pthread_mutex_unlock(&ranges_lock);
    return count;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

#ifndef DRIVER_VERSION
#define DRIVER_VERSION 12040
#endif
int cuDriverGetVersion(int *version) { *version = DRIVER_VERSION; return OK; }
/* As in CUDA, the child of a `fork` gets nothing. */
static pid_t owner;
int cuInit(unsigned flags) { owner = owner ? owner : getpid(); return owner == getpid() ? OK : NOT_INITIALISED; }
int cuGetErrorString(int status, const char **text) { *text = "an error of the stand-in"; return OK; }
int cuDeviceGetCount(int *count) { *count = 3; return OK; }
int cuDeviceGet(int *device, int index) { *device = index; return OK; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Stand-in %d", device); return OK; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, device + 1, 16); return OK; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = MEMORY_BYTES; return OK; }

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    static const int capability[] = {90, 61, 75};
    switch (attribute) {
    case 39: *value = 2048; break;
    case 75: *value = capability[device] / 10; break;
    case 76: *value = capability[device] % 10; break;
    case 97: *value = 96 << 10; break;
    default: *value = 1;
    }
    return OK;
}

int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { opened_contexts++; *context = device + 1; return OK; }
int cuCtxPushCurrent_v2(intptr_t context) { contexts[++context_depth] = context; return OK; }
int cuCtxPopCurrent_v2(void **context) { context_depth--; return OK; }
int cuCtxSynchronize(void) { ENTER(); wait_for_all_kernels(); return OK; }

static size_t free_bytes(void)
{
    size_t left = MEMORY_BYTES;
    pthread_mutex_lock(&ranges_lock);
    for (int i = 0; i < MAX_RANGES; i++)
        left -= ranges[i].kind == DEVICE ? ranges[i].size : 0;
    pthread_mutex_unlock(&ranges_lock);
    return left;
}

int cuMemGetInfo_v2(size_t *left, size_t *total) { ENTER(); *left = free_bytes(); *total = MEMORY_BYTES; return OK; }

static char *map(size_t size, int access) { return mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0); }

int cuMemAlloc_v2(char **address, size_t size)
{
    ENTER();
    if (size > free_bytes())
        return NO_MEMORY;
    *address = map(size, PROT_NONE);
    return replace(NULL, (Range){*address, size, DEVICE, map(size, PROT_READ | PROT_WRITE), contexts[context_depth]});
}

int cuMemAllocManaged(char **address, size_t size, unsigned flags)
{
    ENTER();
    *address = map(size, PROT_READ | PROT_WRITE);
    return flags == 1 ? replace(NULL, (Range){*address, size, DEVICE}) : INVALID;
}

static int is_managed(const char *start, size_t size)
{
    Range range = find(start, size);
    return range.kind == DEVICE && !range.bytes && size && !crosses_an_edge(start, size);
}

int cuMemPrefetchAsync(char *start, size_t size, int device, Stream *stream)
{
    ENTER();
    prefetched_bytes += size;
    return is_managed(start, size) ? OK : INVALID;
}

int cuMemAdvise(char *start, size_t size, int advice, int device)
{
    ENTER();
    last_advice = device < 0 ? -advice : advice;
    return is_managed(start, size) ? OK : INVALID;
}

int cuMemFree_v2(char *address)
{
    ENTER();
    wait_for_all_kernels();
    Range range = find(address, 1);
    int status = replace(address, (Range){0});
    munmap(address, range.size);
    if (range.bytes)
        munmap(range.bytes, range.size);
    return status;
}

/* A physical allocation's handle is the address of its bytes, which are never freed. */
enum { GRANULE = 2 << 20 };
int cuMemGetAllocationGranularity(size_t *size, void *properties, int option) { *size = GRANULE; return OK; }
int cuMemAddressReserve(char **start, size_t size, size_t align, char *hint, uint64_t flags)
{
    *start = (char *)((uintptr_t)map(size + GRANULE, PROT_NONE) / GRANULE * GRANULE + GRANULE);
    return size % GRANULE ? INVALID : OK;
}
int cuMemAddressFree(char *start, size_t size) { return find(start, size).kind == PAGEABLE ? munmap(start, size) : INVALID; }
int cuMemCreate(char **bytes, size_t size, void *properties, uint64_t flags) { *bytes = map(size, PROT_READ | PROT_WRITE); return OK; }
int cuMemRelease(char *bytes) { return OK; }
int cuMemMap(char *start, size_t size, size_t offset, char *bytes, uint64_t flags)
{
    ENTER();
    return offset || (uintptr_t)start % GRANULE ? INVALID : replace(NULL, (Range){start, size, DEVICE, bytes, contexts[context_depth]});
}
int cuMemUnmap(char *start, size_t size) { return replace(start, (Range){0}); }
int cuMemSetAccess(char *start, size_t size, void *access, size_t count) { return find(start + size - 1, 1).kind == DEVICE ? OK : INVALID; }

int cuMemHostRegister_v2(char *start, size_t size, unsigned flags)
{
    ENTER();
    return find(start, size).kind != PAGEABLE ? REGISTERED : replace(NULL, (Range){start, size, HOST});
}

int cuMemAllocHost_v2(char **address, size_t size) { *address = malloc(size); return cuMemHostRegister_v2(*address, size, 0); }
int cuMemHostUnregister(char *start) { ENTER(); wait_for_all_kernels(); return replace(start, (Range){0}); }
int cuPointerGetAttributes(int count, int *which, int **kind, char *address) { **kind = find(address, 1).kind; return OK; }

int cuStreamCreate(Stream **stream, unsigned flags) { ENTER(); *stream = calloc(1, sizeof **stream); return OK; }
int cuStreamDestroy_v2(Stream *stream) { ENTER(); free(stream); return OK; }
int cuStreamSynchronize(Stream *stream) { ENTER(); while (is_running(stream->gate)) {} return OK; }

int cuMemcpyAsync(char *to, const char *from, size_t size, Stream *stream)
{
    ENTER();
    if (crosses_an_edge(to, size) || crosses_an_edge(from, size))
        return INVALID;
    if (find(to, 1).kind == PAGEABLE)
        cuStreamSynchronize(stream);
    copied_bytes += size;
    memcpy(bytes_at(to), bytes_at(from), size);
    return OK;
}

static char *row_of(const Side *side, size_t slice, size_t row) { return side->device + (slice * side->height + row) * side->pitch; }

/* An array's pixels are rows with no gaps. A texture or a surface is the address of its first pixel. */
typedef struct { size_t size[3]; int format, channels, flags; char *pixels; } Array;
typedef struct { int kind; char *memory; int format, channels; size_t extent[3]; } Resource;
typedef struct { int addressing[3], linear, flags; } Sampling;
enum { ARRAY = 3, LINEAR_RESOURCE = 2, PITCHED_RESOURCE = 3, AS_INTEGER = 1, NORMALIZED = 2 };

static size_t pixel_bytes(int format, int channels) { return channels * (format >= 16 ? format / 8 : 1 << (format - 1) % 7); }

int cuArray3DCreate_v2(Array **made, const Array *wanted)
{
    ENTER();
    Array *array = *made = calloc(1, sizeof *array);
    memcpy(array->size, wanted->size, sizeof array->size);
    array->format = wanted->format, array->channels = wanted->channels;
    array->size[0] *= pixel_bytes(wanted->format, wanted->channels);
    array->size[1] += !array->size[1], array->size[2] += !array->size[2];
    return cuMemAlloc_v2(&array->pixels, array->size[0] * array->size[1] * array->size[2]);
}

int cuArrayDestroy(Array *array) { int status = cuMemFree_v2(array->pixels); free(array); return status; }
int cuSurfObjectCreate(char **surface, const Resource *memory) { ENTER(); modules++; *surface = ((Array *)memory->memory)->pixels; return OK; }
int cuSurfObjectDestroy(char *surface) { ENTER(); modules--; return OK; }
int cuTexObjectDestroy(char *texture) { ENTER(); modules--; return OK; }

int cuTexObjectCreate(char **texture, const Resource *memory, const Sampling *sampling, void *view)
{
    ENTER();
    int wraps = sampling->addressing[0] % 2 == 0;
    if ((wraps && !(sampling->flags & NORMALIZED)) || (sampling->linear && sampling->flags & AS_INTEGER))
        return INVALID;
    if ((memory->kind && (uintptr_t)memory->memory % 512) || (memory->kind == PITCHED_RESOURCE && memory->extent[2] % 32))
        return INVALID;
    modules++;
    *texture = memory->kind ? memory->memory : ((Array *)memory->memory)->pixels;
    return OK;
}

int cuMemcpy3DAsync_v2(const Copy3d *copy, Stream *stream)
{
    if (copy->to.kind == ARRAY) {
        const Array *array = copy->to.array;
        const size_t *at = copy->to.origin, *size = array->size;
        if (at[0] + copy->row_bytes > size[0] || at[1] + copy->rows > size[1] || at[2] + copy->slices > size[2] ||
            (at[0] | copy->row_bytes) % pixel_bytes(array->format, array->channels))
            return INVALID;
        Copy3d rows = *copy;
        char *first = array->pixels + (at[2] * size[1] + at[1]) * size[0] + at[0];
        rows.to = (Side){.kind = DEVICE, .device = first, .pitch = size[0], .height = size[1]};
        return cuMemcpy3DAsync_v2(&rows, stream);
    }
    int status = copy->rows > copy->to.height || copy->rows > copy->from.height ? INVALID : OK;
    for (size_t slice = 0; slice < copy->slices; slice++)
        for (size_t row = 0; row < copy->rows && status == OK; row++)
            status = cuMemcpyAsync(row_of(&copy->to, slice, row), row_of(&copy->from, slice, row), copy->row_bytes, stream);
    return status;
}

int cuMemsetD8Async(char *to, uint8_t byte, size_t count, Stream *stream) { ENTER(); memset(bytes_at(to), byte, count); return OK; }

int cuMemsetD32Async(uint32_t *to, uint32_t word, size_t count, Stream *stream)
{
    ENTER();
    if ((uintptr_t)to % 4)
        return INVALID;
    for (to = (uint32_t *)bytes_at((char *)to); count--;)
        to[count] = word;
    return OK;
}

int cuModuleLoadData(void **module, const void *image) { ENTER(); modules++; *module = NULL; return OK; }
int cuModuleUnload(void *module) { ENTER(); wait_for_all_kernels(); modules--; return OK; }
int cuModuleGetFunction(char **function, void *module, const char *name) { ENTER(); *function = strdup(name); return OK; }
int cuFuncGetAttribute(int *value, int attribute, char *function) { ENTER(); *value = attribute ? 0 : 1024; return OK; }
int cuFuncSetAttribute(char *function, int attribute, int value) { ENTER(); return OK; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, char *function, int threads, size_t shared) { ENTER(); *count = 1; return OK; }

int cuLaunchKernel(char *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                   unsigned depth, unsigned shared, Stream *stream, void ***params, void **extra)
{
    ENTER();
    if (x > INT32_MAX || y > 65535 || z > 65535 || depth > 64 || width * height * depth > 1024)
        return INVALID;
    if (strstr(function, "refused"))
        return NO_MEMORY;
    Range range = find(*params[0], 1);
    char *data = bytes_at(*params[0]);
    uint64_t threads = (uint64_t)x * y * z * width * height * depth;
    if (strstr(function, "count_threads"))
        *(uint64_t *)data += threads;
    else if (range.kind == PAGEABLE || (range.gpu && range.gpu != contexts[context_depth]))
        sticky_error = FAULT;
    else if (strstr(function, "wait_for_flag"))
        flags[stream->gate = ++waiting_kernels] = (int *)data;
    else if (strstr(function, "touch"))
        *data = 7;
    else if (strstr(function, "advance"))
        for (uint64_t i = 0; i < threads * (strstr(function, "_x4") ? 4 : strstr(function, "_x2") ? 2 : 1); i++)
            data[i] = 3 * data[i] + 1;
    return OK;
}

typedef struct { unsigned blocks[3], threads[3], shared; Stream *stream; int *attributes; unsigned count; } Config;

int cuLaunchKernelEx(const Config *config, char *function, void ***params, void **extra)
{
    const unsigned *b = config->blocks, *t = config->threads;
    if (config->count != 1 || config->attributes[0] != 6 || config->attributes[2] != 1)
        return INVALID;
    return cuLaunchKernel(function, b[0], b[1], b[2], t[0], t[1], t[2], config->shared, config->stream, params, extra);
}

int cuLaunchCooperativeKernel(char *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                              unsigned depth, unsigned shared, Stream *stream, void ***params)
{
    return cuLaunchKernel(function, x, y, z, width, height, depth, shared, stream, params, NULL);
}

int cuEventCreate(Event **event, unsigned flags) { ENTER(); *event = calloc(1, sizeof **event); return OK; }
int cuEventRecord(Event *event, Stream *stream) { ENTER(); *event = (Event){stream->gate, now()}; return OK; }

int cuStreamWaitEvent(Stream *stream, Event *event, unsigned flags)
{
    ENTER();
    stream_waits++;
    stream->gate = is_running(event->gate) ? event->gate : stream->gate;
    return OK;
}

int cuEventQuery(Event *event)
{
    ENTER();
    if (is_running(event->gate) || is_paused)
        return NOT_READY;
    if (event->gate)
        *event = (Event){0, now()};
    return OK;
}

int cuEventElapsedTime(float *milliseconds, Event *start, Event *end)
{
    ENTER();
    *milliseconds = end->milliseconds - start->milliseconds;
    return OK;
}

/* A graph must be a chain. A kernel's node keeps only its first argument. */
typedef struct { char *function; unsigned blocks[3], threads[3], shared; void ***params; } Grid;
typedef struct { char *to; size_t pitch; uint32_t value, element_bytes; size_t elements, rows; } Memset;
typedef struct { Grid grid; void *argument; Copy3d copy; Memset fill; } Node;
typedef struct { int count; Node nodes[256]; } Graph;

int cuGraphCreate(Graph **graph, unsigned flags) { ENTER(); modules++; *graph = calloc(1, sizeof **graph); return OK; }
int cuGraphDestroy(Graph *graph) { ENTER(); modules--; free(graph); return OK; }
int cuGraphExecDestroy(Graph *graph) { return cuGraphDestroy(graph); }

static int add_node(Node **made, Graph *graph, Node **after, size_t count, Node node)
{
    ENTER();
    if (graph->count == 256 || count != !!graph->count || (count && *after != &graph->nodes[graph->count - 1]))
        return INVALID;
    *(*made = &graph->nodes[graph->count++]) = node;
    return OK;
}

int cuGraphAddKernelNode(Node **made, Graph *graph, Node **after, size_t count, const Grid *grid)
{
    return add_node(made, graph, after, count, (Node){.grid = *grid, .argument = *grid->params[0]});
}

int cuGraphAddMemcpyNode(Node **made, Graph *graph, Node **after, size_t count, const Copy3d *copy, void *context)
{
    return add_node(made, graph, after, count, (Node){.copy = *copy});
}

int cuGraphAddMemsetNode(Node **made, Graph *graph, Node **after, size_t count, const Memset *fill, void *context)
{
    return add_node(made, graph, after, count, (Node){.fill = *fill});
}

int cuGraphInstantiateWithFlags(Graph **made, Graph *graph, uint64_t flags)
{
    int status = cuGraphCreate(made, 0);
    if (status == OK)
        **made = *graph;
    return status;
}

int cuGraphLaunch(Graph *graph, Stream *stream)
{
    int status = OK;
    graph_launches++;
    for (Node *node = graph->nodes; node < graph->nodes + graph->count && status == OK; node++) {
        const unsigned *b = node->grid.blocks, *t = node->grid.threads;
        void **params[] = {&node->argument};
        Memset fill = node->fill;
        if (node->grid.function)
            status = cuLaunchKernel(node->grid.function, b[0], b[1], b[2], t[0], t[1], t[2], 0, stream, params, NULL);
        else if (fill.element_bytes == 4)
            status = cuMemsetD32Async((uint32_t *)fill.to, fill.value, fill.elements, stream);
        else if (fill.element_bytes == 1)
            status = cuMemsetD8Async(fill.to, fill.value, fill.elements, stream);
        else
            status = cuMemcpy3DAsync_v2(&node->copy, stream);
    }
    return status;
}
