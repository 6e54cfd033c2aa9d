/* As much of an OpenCL driver as lists the visible cards and says which they are. */

static int reply(const void *answer, size_t length, size_t room, void *out, size_t *size) {
    if (out && room < length) return -30;
    if (out) memcpy(out, answer, length);
    if (size) *size = length;
    return 0;
}

#define REPLY(type, ...) return reply((type[]){__VA_ARGS__}, sizeof (type[]){__VA_ARGS__}, room, out, size)

static void *dispatch[256], *platform = dispatch, *devices[MOST_CARDS];

static int platform_info(void *of, unsigned name, size_t room, void *out, size_t *size) {
    if (name == 0x0901) REPLY(char, "OpenCL 3.0 CUDA");
    if (name == 0x0904) REPLY(char, "cl_khr_icd");
    REPLY(char, "NV");
}

static int device_ids(void *of, uint64_t type, unsigned room, void **list, unsigned *count) {
    for (int at = 0; at < visible_count && at < room; at++) devices[at] = dispatch, list[at] = devices + at;
    if (count) *count = visible_count;
    return visible_count ? 0 : -1;
}

static int device_info(void **device, unsigned name, size_t room, void *out, size_t *size) {
    int card = visible[device - devices];
    unsigned char uuid[16];
    switch (name) {
    case 0x1001: REPLY(unsigned, 0x10de);
    case 0x106a: return uuid_bytes(card, uuid), reply(uuid, 16, room, out, size);
    case 0x4000: REPLY(unsigned, MAJOR);
    case 0x4001: REPLY(unsigned, MINOR);
    case 0x4008: REPLY(unsigned, BUS(card));
    case 0x410f: REPLY(unsigned, DOMAIN, BUS(card), SLOT, 0);
    default: return -30;
    }
}

/* NVIDIA's driver works through CUDA, from threads of its own too. */
static void *work_through_cuda(void *unused) {
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
    uint64_t address;
#define CUDA(name, ...) ((int (*)())dlsym(cuda, #name))(__VA_ARGS__)
    int error = CUDA(cuInit, 0) || CUDA(cuDevicePrimaryCtxRetain, &context, 0) || CUDA(cuCtxSetCurrent, context) ||
                CUDA(cuMemAlloc_v2, &address, 20ull << 30);
    printf("the driver's own thread got error %d\n", error);
    return NULL;
}

static int platform_ids(unsigned room, void **list, unsigned *count) {
    pthread_t worker;
    if (room && setting("MOCK_OPENCL_WORKER", 0) && !pthread_create(&worker, NULL, work_through_cuda, NULL)) pthread_join(worker, NULL);
    read_visible_list();
    dispatch[1] = platform_info, dispatch[2] = device_ids, dispatch[3] = device_info;
    if (room) *list = &platform;
    if (count) *count = 1;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) { return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platform_ids; }
