/* A stand-in for libcuda and NVML, with the calls that device discovery makes.
 *
 * STAND_IN_FREE_MIB lists the free memory of each card in CUDA's order; -1 makes NVML refuse to
 * tell. Card N has a UUID of sixteen bytes N + 1. NVML finds cards by UUID only. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, NVML_NO_PERMISSION = 4, NVML_NOT_FOUND = 6, CUDA_NO_DEVICE = 100, MAX_CARDS = 8 };

struct nvml_memory {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

static int cards(long free_mib[MAX_CARDS]) {
    int count = 0;
    char *rest = getenv("STAND_IN_FREE_MIB");
    while (rest && *rest && count < MAX_CARDS) free_mib[count++] = strtol(rest, &rest, 10);
    return count;
}

int cuDeviceGetCount(int *count) {
    long free_mib[MAX_CARDS];
    *count = cards(free_mib);
    return SUCCESS;
}

int cuInit(unsigned flags) {
    long free_mib[MAX_CARDS];
    return flags == 0 && cards(free_mib) > 0 ? SUCCESS : CUDA_NO_DEVICE;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return SUCCESS;
}

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, (size_t)length, "Stand-in %d", device);
    return SUCCESS;
}

int cuDeviceGetUuid_v2(char uuid[16], int device) {
    memset(uuid, device + 1, 16);
    return SUCCESS;
}

int nvmlInit_v2(void) { return SUCCESS; }

int nvmlShutdown(void) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *version, unsigned length) {
    snprintf(version, length, "580.0");
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, uintptr_t *handle) {
    unsigned byte;
    if (sscanf(uuid, "GPU-%2x", &byte) != 1) return NVML_NOT_FOUND;
    *handle = byte;
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(uintptr_t handle, struct nvml_memory *memory) {
    long free_mib[MAX_CARDS];
    if ((int)handle > cards(free_mib) || free_mib[handle - 1] < 0) return NVML_NO_PERMISSION;
    memory->total = 80ULL << 30;
    memory->free = (unsigned long long)free_mib[handle - 1] << 20;
    memory->reserved = 0;
    memory->used = memory->total - memory->free;
    return SUCCESS;
}
