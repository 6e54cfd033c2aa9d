/* The CUDA driver: devices, contexts and memory. */

/* As in the real driver, its own references to these functions stay inside it. */
#define API __attribute__((visibility("protected"))) int

typedef struct { int device; uint64_t frame; } Context;

static int started;
static Context *primaries[MOST_CARDS];
static __thread Context *current, *pushed;

#define NEEDS_INIT if (!started) return 3
#define NEEDS_DEVICE NEEDS_INIT; if (device < 0 || device >= visible_count) return 101
#define NEEDS_CONTEXT NEEDS_INIT; if (!current) return 201
#define CARD visible[current->device]

/* For tests to set: what the next allocation or free returns, and what is called before a free
   returns, when its address is already free for others to be given. */
int mock_next_error;
void (*mock_while_freeing)(void);

static int injected(void) { return __atomic_exchange_n(&mock_next_error, 0, __ATOMIC_RELAXED); }

API cuInit(unsigned flags) {
    if (flags) return 1;
    if (!started) read_visible_list();
    int code = setting("MOCK_INIT_ERROR", 0) ?: visible_count ? 0 : 100;
    return started = !code, code;
}

API cuDriverGetVersion(int *version) { return *version = MOCK_VERSION, 0; }
API cuDeviceGetCount(int *count) { NEEDS_INIT; return *count = visible_count, 0; }
API cuDeviceGet(int *out, int device) { NEEDS_DEVICE; return *out = device, 0; }
API cuDeviceGetName(char *name, int size, int device) { NEEDS_DEVICE; return snprintf(name, size, "%s", NAME), 0; }
API cuDeviceTotalMem_v2(uint64_t *bytes, int device) { NEEDS_DEVICE; return *bytes = MEMORY, 0; }
API cuDeviceGetDevResource(int device, unsigned *resource, int type) { NEEDS_DEVICE; return resource[0] = type, resource[24] = SMS, 0; }
API cuDeviceGetUuid_v2(unsigned char *uuid, int device) { NEEDS_DEVICE; return uuid_bytes(visible[device], uuid), 0; }

API cuDeviceGetPCIBusId(char *text, int size, int device) {
    NEEDS_DEVICE;
    return snprintf(text, size, "%04X:%02X:%02X.0", DOMAIN, BUS(visible[device]), SLOT), 0;
}

API cuDeviceGetByPCIBusId(int *device, const char *text) {
    NEEDS_INIT;
    for (*device = 0; *device < visible_count; ++*device)
        if (visible[*device] == card_at(text)) return 0;
    return 101;
}

API cuDeviceGetAttribute(int *value, int which, int device) {
    NEEDS_DEVICE;
    int values[133] = {
        [16] = SMS, [33] = BUS(visible[device]), [34] = SLOT, [39] = THREADS, [50] = DOMAIN,
        [75] = MAJOR, [76] = MINOR, [81] = SHARED + 1024, [83] = 1, [97] = SHARED,
        [102] = !setting("MOCK_NO_VMM", 0), [128] = MAJOR == 9, [132] = MAJOR == 9,
    };
    return which < 1 || which > 132 ? 1 : (*value = values[which], 0);
}

static int make_context(Context **out, int device) {
    if (take(visible[device], CONTEXT + stacks(1024))) return 2;
    *(*out = malloc(sizeof **out)) = (Context){device, 1024};
    return 0;
}

API cuCtxCreate_v2(Context **out, unsigned flags, int device) {
    NEEDS_DEVICE;
    return make_context(out, device) ?: (current = *out, 0);
}

API cuDevicePrimaryCtxRetain(Context **out, int device) {
    NEEDS_DEVICE;
    return (primaries[device] ? 0 : make_context(&primaries[device], device)) ?: (*out = primaries[device], 0);
}

API cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    NEEDS_DEVICE;
    return *flags = 0, *active = primaries[device] != NULL, 0;
}

API cuCtxSetCurrent(Context *context) { NEEDS_INIT; return current = context, 0; }
API cuCtxGetCurrent(Context **out) { NEEDS_INIT; return *out = current, 0; }
API cuCtxPushCurrent_v2(Context *context) { NEEDS_INIT; return pushed = current, current = context, 0; }
API cuCtxPopCurrent_v2(Context **out) { NEEDS_CONTEXT; return *out = current, current = pushed, 0; }
API cuCtxGetDevice(int *device) { NEEDS_CONTEXT; return *device = current->device, 0; }
API cuCtxSynchronize(void) { NEEDS_CONTEXT; return 0; }
API cuCtxGetLimit(uint64_t *value, int limit) { NEEDS_CONTEXT; return limit ? 215 : (*value = current->frame, 0); }

API cuCtxSetLimit(int limit, uint64_t value) {
    NEEDS_CONTEXT;
    return limit ? 215 : take(CARD, stacks(value) - stacks(current->frame)) ?: (current->frame = value, 0);
}

API cuMemGetInfo_v2(uint64_t *available, uint64_t *total) {
    NEEDS_CONTEXT;
    return *available = free_on(CARD), *total = MEMORY, 0;
}

/* An address is a position here, and the lowest free one is given. */
static struct { int card; int64_t size; } blocks[4096];

static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static int allocate(uint64_t *address, int card, uint64_t bytes) {
    if (!bytes) return 1;
    int64_t size = whole_mib(bytes) + (bytes % (1000 * MIB) == 0) * setting("MOCK_HIDDEN", 0) * MIB;
    int at = 1;
    pthread_mutex_lock(&blocks_lock);
    while (at < 4096 && blocks[at].size) at++;
    int code = injected() ?: at == 4096 ? 2 : take(card, size);
    if (!code) blocks[at].card = card, blocks[at].size = size, *address = at;
    pthread_mutex_unlock(&blocks_lock);
    return code;
}

API cuMemAlloc_v2(uint64_t *address, uint64_t bytes) { NEEDS_CONTEXT; return allocate(address, CARD, bytes); }
API cuMemAllocManaged(uint64_t *address, uint64_t bytes, unsigned flags) { return cuMemAlloc_v2(address, bytes); }

API cuMemFree_v2(uint64_t address) {
    NEEDS_CONTEXT;
    int code = address >= 4096 || !blocks[address].size ? 1 : injected();
    if (code) return code;
    pthread_mutex_lock(&blocks_lock);
    take(blocks[address].card, -blocks[address].size);
    blocks[address].size = 0;
    pthread_mutex_unlock(&blocks_lock);
    if (mock_while_freeing) mock_while_freeing();
    return 0;
}

/* The properties start with a type, the kinds of handle, and a location. It has no fabric. */
API cuMemCreate(uint64_t *handle, uint64_t bytes, const int *properties, uint64_t flags) {
    int device = properties[3];
    NEEDS_DEVICE;
    return properties[1] & 8 || setting("MOCK_NO_VMM", 0) ? 801 : allocate(handle, visible[device], bytes);
}

API cuMemImportFromShareableHandle(void *out, void *handle, int kind) { NEEDS_INIT; return 0; }

int64_t mock_allocated(void) {
    int64_t sum = 0;
    for (int at = 0; at < 4096; at++) sum += blocks[at].size;
    return sum;
}
