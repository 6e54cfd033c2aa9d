/* NVML, which lists every card whatever CUDA_VISIBLE_DEVICES says. */

static int handles[MOST_CARDS];

/* The real library also reads through a handle to see whether it is one of its own. */
#define NEEDS_HANDLE \
    int card = device - handles; \
    if (card < 0 || card >= CARDS) return ((volatile int *)device)[30000], 2

int nvmlDeviceGetCount_v2(unsigned *count) { return *count = CARDS, 0; }

/* The real library also calls its own exports, by name. */
int nvmlInit_v2(void) {
    unsigned count = 0;
    return nvmlDeviceGetCount_v2(&count) || count != CARDS ? 999 : 0;
}

int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { return snprintf(text, size, "555.1"), 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned card, int **device) { return card >= CARDS ? 2 : (*device = handles + card, 0); }
int nvmlDeviceGetHandleByPciBusId_v2(char *id, int **device) { return card_at(id) < 0 ? 6 : (*device = handles + card_at(id), 0); }

int nvmlDeviceGetHandleByUUID(char *uuid, int **device) {
    return strlen(uuid) != 40 || card_named(uuid) < 0 ? 6 : (*device = handles + card_named(uuid), 0);
}

int nvmlDeviceGetIndex(int *device, unsigned *index) { NEEDS_HANDLE; return *index = card, 0; }
int nvmlDeviceGetUUID(int *device, char *text, unsigned size) { NEEDS_HANDLE; return size < 41 ? 7 : (uuid_text(card, text), 0); }
int nvmlDeviceGetName(int *device, char *name, unsigned size) { NEEDS_HANDLE; return snprintf(name, size, "%s", NAME), 0; }
int nvmlDeviceGetTemperature(int *device, int sensor, unsigned *degrees) { NEEDS_HANDLE; return *degrees = 41 + card, 0; }

int nvmlDeviceGetCudaComputeCapability(int *device, int *major, int *minor) {
    NEEDS_HANDLE;
    return *major = MAJOR, *minor = MINOR, 0;
}

typedef struct { char short_id[16]; unsigned domain, bus, slot, ids[2]; char id[32]; } PciInfo;

int nvmlDeviceGetPciInfo_v3(int *device, PciInfo *info) {
    NEEDS_HANDLE;
    *info = (PciInfo){.domain = DOMAIN, .bus = BUS(card), .slot = SLOT};
    return sprintf(info->id, "%08X:%02X:%02X.0", DOMAIN, BUS(card), SLOT), 0;
}

int nvmlDeviceGetMemoryInfo(int *device, uint64_t *memory) {
    NEEDS_HANDLE;
    return memory[0] = TOTAL, memory[1] = free_on(card), memory[2] = TOTAL - memory[1], 0;
}

int nvmlDeviceGetMemoryInfo_v2(int *device, uint64_t *memory) {
    NEEDS_HANDLE;
    memory[1] = TOTAL, memory[3] = free_on(card), memory[4] = used(card, NULL);
    return memory[2] = TOTAL - memory[3] - memory[4], 0;
}

int nvmlDeviceGetComputeRunningProcesses(int *device, unsigned *count, void *none) {
    NEEDS_HANDLE;
    return *count = 0, used(card, count), *count ? 7 : 0;
}

int nvmlDeviceGetGraphicsRunningProcesses(int *device, unsigned *count, void *none) {
    NEEDS_HANDLE;
    return *count = setting("MOCK_DESKTOP", 0) > 0, *count ? 7 : 0;
}
