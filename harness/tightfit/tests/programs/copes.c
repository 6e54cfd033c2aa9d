/* A CUDA program that checks its results, or copes with a refusal. It exits with 101 if a step fails.
 *
 *   copes [STEP]...      sizes are in MiB
 *
 *   take=SIZE  managed=SIZE  launch  fail  kill
 *   commit=A,B     two buffers, from two lines of one function
 *   verify         reads the last buffer back, and wants a kernel to have written there
 *   cached=SIZE    as PyTorch: leaves the buffer in a cache, and frees that to retry after a refusal
 *   halving=SIZE   asks for half as much after each refusal, down to a quarter
 *   or-cpu=SIZE    goes on without the buffer after a refusal, and launches only with it
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define CALL(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)
#define IS(name) (length == strlen(name) && !strncmp(step, name, length))

static void *driver;
static uint64_t last, cache[64];
static int cached_count;

static int take(size_t size) { return CALL(cuMemAlloc_v2, &last, size * MIB); }

static int launch(void) {
    const char *ptx = ".version 6.3\n.target sm_50\n.address_size 64\n.visible .entry prove(.param .u64 out)\n{\nret;\n}\n";
    void *module, *kernel, *arguments[] = {&last};
    return CALL(cuModuleLoadData, &module, ptx) || CALL(cuModuleGetFunction, &kernel, module, "prove") ||
           CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
}

static int commit(size_t a, size_t b) {
    int error = CALL(cuMemAlloc_v2, &last, a * MIB); /* the first */
    return error || CALL(cuMemAlloc_v2, &last, b * MIB); /* the second */
}

static int cached(size_t size) {
    if (take(size)) {
        while (cached_count) CALL(cuMemFree_v2, cache[--cached_count]);
        if (take(size)) return 1;
    }
    cache[cached_count++] = last;
    return launch();
}

static int perform(const char *step) {
    size_t length = strcspn(step, "="), a = 0, b = 0;
    int word = 0;
    sscanf(step + length, "=%zu,%zu", &a, &b);
    if (IS("take")) return take(a);
    if (IS("managed")) return CALL(cuMemAllocManaged, &last, a * MIB, 1);
    if (IS("launch")) return launch();
    if (IS("commit")) return commit(a, b);
    if (IS("verify")) return CALL(cuMemcpyDtoH_v2, &word, last, sizeof word) || !word;
    if (IS("cached")) return cached(a);
    if (IS("halving")) return (take(a) && take(a / 2) && take(a / 4)) || launch();
    if (IS("or-cpu")) return !take(a) && launch();
    if (IS("kill")) return raise(SIGKILL);
    return IS("fail") || fprintf(stderr, "copes: unknown step %s\n", step);
}

int main(int count, char **steps) {
    void *context;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || CALL(cuInit, 0) || CALL(cuDevicePrimaryCtxRetain, &context, 0) || CALL(cuCtxSetCurrent, context)) return 1;
    for (int i = 1; i < count; i++)
        if (perform(steps[i])) return 101;
    return 0;
}
