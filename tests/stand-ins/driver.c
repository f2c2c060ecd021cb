/* A stand-in for libcuda and NVML, with the calls that device discovery makes.
 *
 * STAND_IN_FREE_MIB lists the free memory of each card in CUDA's order, and NVML's order is the
 * reverse. The cards' UUIDs start with aa11, aa22, bb33, cc44 and so on, and end in zeros. Each has
 * STAND_IN_TOTAL_MIB, or else 80 GiB. STAND_IN_DRIVER has words for what is odd about the machine:
 * see the calls to `is`. CUDA_VISIBLE_DEVICES is read by NVIDIA's rules, and PyTorch's where those
 * are silent. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, MAX_CARDS = 8, MIG_MARK = 0x77 };
enum { CUDA_STUB = 34, CUDA_BUSY = 46, CUDA_NO_DEVICE = 100, CUDA_NO_CONTEXT = 201 };
enum { NVML_NOT_SUPPORTED = 3, NVML_NO_PERMISSION = 4, NVML_NOT_FOUND = 6, NVML_NO_DRIVER = 9 };
enum { ATTRIBUTE_INTEGRATED = 18, CONTEXT_MIB = 300 };

static const unsigned PREFIXES[MAX_CARDS] = {0xaa11, 0xaa22, 0xbb33, 0xcc44, 0xd155, 0xd266, 0xd377, 0xd488};

static int is(const char *word) {
    const char *words = getenv("STAND_IN_DRIVER");
    return words && strstr(words, word);
}

static int cards(long free_mib[MAX_CARDS]) {
    int count = 0;
    char *rest = getenv("STAND_IN_FREE_MIB");
    while (rest && *rest && count < MAX_CARDS) free_mib[count++] = strtol(rest, &rest, 10);
    return count;
}

static int installed(void) {
    long free_mib[MAX_CARDS];
    return cards(free_mib);
}

static size_t free_bytes(int card) {
    long free_mib[MAX_CARDS];
    cards(free_mib);
    return (size_t)free_mib[card] << 20;
}

static size_t total_bytes(void) {
    const char *mib = getenv("STAND_IN_TOTAL_MIB");
    return (size_t)(mib ? atol(mib) : 81920) << 20;
}

/* The one card whose UUID starts with these characters, or -1. */
static int by_uuid(const char *start, size_t length) {
    int found = -1;
    for (int card = 0; card < installed(); card++) {
        char uuid[48];
        snprintf(uuid, sizeof uuid, "%s-%04x0000-0000-0000-0000-0000000000%02x", is("mig") ? "MIG" : "GPU",
                 PREFIXES[card], is("mig") ? MIG_MARK : 0);
        if (length < 5 || strncmp(uuid, start, length) != 0) continue;
        if (found >= 0) return -1;
        found = card;
    }
    return found;
}

/* The cards that CUDA shows, by ordinal. */
static int visible(int shown[MAX_CARDS]) {
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    int count = 0, has_ended = 0;
    if (!entry) {
        for (; count < installed(); count++) shown[count] = count;
        return count;
    }
    int takes_uuids = !strncmp(entry, "GPU-", 4) || !strncmp(entry, "MIG-", 4);
    for (; entry; entry = strchr(entry, ','), entry += entry != NULL) {
        char *end = NULL;
        long card = takes_uuids ? by_uuid(entry, strcspn(entry, ",")) : strtol(entry, &end, 10);
        if (end == entry || card < 0) break;
        for (int earlier = 0; earlier < count; earlier++)
            if (shown[earlier] == card) return 0;
        has_ended |= card >= installed();
        if (!has_ended) shown[count++] = (int)card;
    }
    return count;
}

int cuDriverGetVersion(int *version) {
    *version = is("cuda12") ? 12040 : 13000;
    return SUCCESS;
}

int cuDeviceGetCount(int *count) {
    int shown[MAX_CARDS];
    *count = visible(shown);
    return SUCCESS;
}

int cuInit(unsigned flags) {
    int shown[MAX_CARDS];
    if (is("toolkit-stub")) return CUDA_STUB;
    return flags == 0 && visible(shown) > 0 ? SUCCESS : CUDA_NO_DEVICE;
}

int cuDeviceGet(int *card, int ordinal) {
    int shown[MAX_CARDS];
    if (ordinal >= visible(shown)) return CUDA_NO_DEVICE;
    *card = shown[ordinal];
    return SUCCESS;
}

int cuDeviceGetName(char *name, int length, int card) {
    snprintf(name, (size_t)length, "Stand-in %d", card);
    return is("first-is-lost") && card == 0 ? CUDA_BUSY : SUCCESS;
}

int cuDeviceGetUuid(unsigned char uuid[16], int card) {
    memset(uuid, 0, 16);
    uuid[0] = (unsigned char)(PREFIXES[card] >> 8);
    uuid[1] = (unsigned char)PREFIXES[card];
    return SUCCESS;
}

int cuDeviceGetUuid_v2(unsigned char uuid[16], int card) {
    cuDeviceGetUuid(uuid, card);
    if (is("mig")) uuid[15] = MIG_MARK;
    return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int card) {
    *value = card >= 0 && attribute == ATTRIBUTE_INTEGRATED && is("integrated");
    return SUCCESS;
}

/* A context or an NVML handle is its card plus one. */
static __thread uintptr_t current;
static int retained;

int cuDevicePrimaryCtxRetain(uintptr_t *context, int card) {
    if (is("no-context")) return CUDA_BUSY;
    retained++;
    *context = (uintptr_t)card + 1;
    return SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int card) {
    retained -= card >= 0;
    return SUCCESS;
}

int cuCtxGetCurrent(uintptr_t *context) {
    *context = current;
    return SUCCESS;
}

int cuCtxSetCurrent(uintptr_t context) {
    current = context;
    return SUCCESS;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
    if (!current) return CUDA_NO_CONTEXT;
    /* A context that was never released shows in the next card's figure. */
    *free = free_bytes((int)current - 1) - ((size_t)(retained * CONTEXT_MIB) << 20);
    *total = total_bytes();
    return SUCCESS;
}

int nvmlInit_v2(void) { return is("no-nvml") ? NVML_NO_DRIVER : SUCCESS; }

int nvmlShutdown(void) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *version, unsigned length) {
    snprintf(version, length, "580.0");
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = (unsigned)installed();
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *handle) {
    *handle = (uintptr_t)installed() - index;
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, uintptr_t *handle) {
    int card = by_uuid(uuid, strlen(uuid));
    *handle = (uintptr_t)card + 1;
    return card < 0 ? NVML_NOT_FOUND : SUCCESS;
}

#ifndef OLD_NVML
struct nvml_memory {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

int nvmlDeviceGetMemoryInfo_v2(uintptr_t handle, struct nvml_memory *memory) {
    if (is("no-permission")) return NVML_NO_PERMISSION;
    if (is("not-supported")) return NVML_NOT_SUPPORTED;
    memory->total = is("zero-memory") ? 0 : total_bytes();
    memory->free = is("zero-memory") ? 0 : free_bytes((int)handle - 1);
    memory->reserved = 0;
    memory->used = memory->total - memory->free;
    return SUCCESS;
}
#endif
