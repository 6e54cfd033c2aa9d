/* Uses the shared runtime that its first argument names, as a compiler's generated code would. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void *runtime;
static const char *soname;

#define CALL(result, name, ...) ((result(*)())dlvsym(runtime, name, soname))(__VA_ARGS__)

static void kernel(void) {}

static int launch_from(void *image) {
    struct { unsigned x, y, z; } one = {1, 1, 1};
    void *handle = CALL(void *, "__cudaRegisterFatBinary", image);
    CALL(void, "__cudaRegisterFunction", handle, kernel, "work", "work", -1, NULL, NULL, NULL, NULL, NULL);
    CALL(void, "__cudaRegisterFatBinaryEnd", handle);
    int error = CALL(int, "cudaLaunchKernel", kernel, one, one, NULL, 0L, NULL);
    CALL(void, "__cudaUnregisterFatBinary", handle);
    return error;
}

int main(int count, char **words) {
    unsigned char properties[2000];
    int version, written = sizeof properties;
    runtime = dlopen(soname = words[1], RTLD_NOW);
    if (!strcmp(words[2], "damaged")) {
        /* A fatbin's header, which promises more than is mapped after it. */
        unsigned long long *image = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        munmap(image + 512, (1 << 20) - 4096);
        image[0] = 0x00100001ba55ed50;
        image[1] = atoll(words[3]);
        memset(image + 2, 0x5a, 4080);
        printf("error %d\n", launch_from(image));
        return 0;
    }
    memset(properties, 0xee, sizeof properties);
    CALL(int, "cudaRuntimeGetVersion", &version);
    CALL(int, words[2], properties, 0);
    while (properties[written - 1] == 0xee) written--;
    int error = launch_from(".version 7.0\n.target sm_60\n.address_size 64\n.visible .entry work() {\nret;\n}\n");
    printf("CUDA %d, %d bytes for %s, error %d\n", version / 1000, written, properties, error);
}
