/* The memory, module and launch calls of the stand-in libcuda. A launch runs the real kernel's
 * source on the host, one thread after another. Build it with the rest:
 *
 *     cc -shared -fPIC driver.c kernels.cpp -o libcuda.so
 *
 * Each batch appends its card to launches.log in the working folder. An allocation of more than
 * STAND_IN_MAX_ALLOCATION bytes fails. In STAND_IN_DRIVER, `refuses-ptx` fails every module, and
 * `kernel-fault` every copy of a result. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Index {
    unsigned x;
};
static __thread Index blockIdx, blockDim, threadIdx;

#define __global__
#define __device__
#define __forceinline__ inline
#include "../../udfs/hash/src/cuda/minhash.cu"

const int SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_CONTEXT = 201, UNSUPPORTED_PTX = 222;
const int INVALID_HANDLE = 400, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700;
enum { HASH_SHINGLES, LEAST_VALUES, KERNELS, POISON = 0xa5, GUARD_BYTES = 1024 };

static const char *const NAMES[KERNELS] = {"hash_shingles", "least_values"};

extern "C" int cuCtxGetCurrent(uintptr_t *context);

/* The current card plus one, or 0. */
static uintptr_t context() {
    uintptr_t current;
    cuCtxGetCurrent(&current);
    return current;
}

static bool is(const char *word) {
    const char *words = getenv("STAND_IN_DRIVER");
    return words && strstr(words, word);
}

struct Allocation {
    Allocation *next;
    uintptr_t context;
    unsigned char *start;
    size_t size;
};
static Allocation *allocations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Whether these bytes lie in one allocation of the current context, and nothing has written past it. */
static bool holds(const void *pointer, size_t size) {
    const unsigned char *start = (const unsigned char *)pointer;
    pthread_mutex_lock(&lock);
    Allocation *own = allocations;
    while (own && (start < own->start || start + size > own->start + own->size)) own = own->next;
    bool is_sound = own && own->context == context();
    for (size_t at = 0; is_sound && at < GUARD_BYTES; at++) is_sound = own->start[own->size + at] == POISON;
    pthread_mutex_unlock(&lock);
    return is_sound;
}

template <typename T> static bool holds_array(const T *numbers, size_t count) {
    return (uintptr_t)numbers % sizeof(T) == 0 && holds(numbers, count * sizeof(T));
}

static int launch_hash_shingles(unsigned blocks, void **arguments) {
    const unsigned char *bytes = *(unsigned char **)arguments[0];
    u32 *spans = *(u32 **)arguments[1], *hashes = *(u32 **)arguments[2], end = 0;
    u64 count = *(u64 *)arguments[3];
    if (!holds_array(spans, 2 * count) || !holds_array(hashes, count)) return ILLEGAL_ADDRESS;
    for (u64 at = 0; at < 2 * count; at++) end = spans[at] > end ? spans[at] : end;
    if (!holds(bytes, end)) return ILLEGAL_ADDRESS;
    /* Backwards, since no order is promised. */
    for (blockIdx.x = blocks; blockIdx.x--;)
        for (threadIdx.x = blockDim.x; threadIdx.x--;) hash_shingles(bytes, spans, hashes, count);
    return SUCCESS;
}

static int launch_least_values(unsigned blocks, void **arguments) {
    u32 *hashes = *(u32 **)arguments[0], *bounds = *(u32 **)arguments[1];
    u64 *permutations = *(u64 **)arguments[2];
    u32 *signatures = *(u32 **)arguments[3];
    u64 width = *(u64 *)arguments[4], count = *(u64 *)arguments[5];
    if (!holds_array(bounds, count / width + 1) || !holds_array(hashes, bounds[count / width]) ||
        !holds_array(permutations, 2 * width) || !holds_array(signatures, count))
        return ILLEGAL_ADDRESS;
    for (blockIdx.x = blocks; blockIdx.x--;)
        for (threadIdx.x = blockDim.x; threadIdx.x--;)
            least_values(hashes, bounds, permutations, signatures, width, count);
    if (FILE *log = fopen("launches.log", "a")) {
        fprintf(log, "%d\n", (int)context() - 1);
        fclose(log);
    }
    return SUCCESS;
}

extern "C" {

int cuMemAlloc_v2(unsigned char **start, size_t size) {
    const char *most = getenv("STAND_IN_MAX_ALLOCATION");
    if (!context()) return NO_CONTEXT;
    if (size == 0) return INVALID_VALUE;
    if (most && size > strtoull(most, NULL, 10)) return OUT_OF_MEMORY;
    Allocation *own = (Allocation *)malloc(sizeof *own + size + GUARD_BYTES);
    if (!own) return OUT_OF_MEMORY;
    *start = (unsigned char *)memset((void *)(own + 1), POISON, size + GUARD_BYTES);
    pthread_mutex_lock(&lock);
    *own = {allocations, context(), *start, size};
    allocations = own;
    pthread_mutex_unlock(&lock);
    return SUCCESS;
}

int cuMemFree_v2(unsigned char *start) {
    if (!context()) return NO_CONTEXT;
    pthread_mutex_lock(&lock);
    Allocation **link = &allocations;
    while (*link && (*link)->start != start) link = &(*link)->next;
    Allocation *own = *link;
    if (own) *link = own->next;
    pthread_mutex_unlock(&lock);
    int outcome = own ? SUCCESS : INVALID_VALUE;
    free(own);
    return outcome;
}

int cuMemcpyHtoD_v2(void *device, const void *host, size_t size) {
    if (!context()) return NO_CONTEXT;
    if (!holds(device, size)) return INVALID_VALUE;
    memcpy(device, host, size);
    return SUCCESS;
}

int cuMemcpyDtoH_v2(void *host, const void *device, size_t size) {
    if (!context()) return NO_CONTEXT;
    if (is("kernel-fault")) return ILLEGAL_ADDRESS;
    if (!holds(device, size)) return INVALID_VALUE;
    memcpy(host, device, size);
    return SUCCESS;
}

/* A module is its context, and a function is that times KERNELS plus its number. */
int cuModuleLoadData(uintptr_t *module, const char *ptx) {
    if (!context()) return NO_CONTEXT;
    if (is("refuses-ptx")) return UNSUPPORTED_PTX;
    for (const char *name : NAMES)
        if (!strstr(ptx, name)) return INVALID_VALUE;
    *module = context();
    return SUCCESS;
}

int cuModuleUnload(uintptr_t module) { return module == context() ? SUCCESS : INVALID_HANDLE; }

int cuModuleGetFunction(uintptr_t *function, uintptr_t module, const char *name) {
    for (int kernel = 0; kernel < KERNELS; kernel++) {
        *function = module * KERNELS + kernel;
        if (!strcmp(name, NAMES[kernel])) return SUCCESS;
    }
    return NOT_FOUND;
}

int cuLaunchKernel(uintptr_t function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **arguments,
                   void **extra) {
    if (!context()) return NO_CONTEXT;
    if (function / KERNELS != context()) return INVALID_HANDLE;
    bool is_flat = grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1;
    if (!is_flat || !blocks || !threads || threads > 1024 || shared || stream || extra) return INVALID_VALUE;
    blockDim.x = threads;
    return (function % KERNELS == HASH_SHINGLES ? launch_hash_shingles : launch_least_values)(blocks, arguments);
}
}
