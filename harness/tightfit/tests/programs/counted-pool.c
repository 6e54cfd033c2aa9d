/* Two workers that borrow SIZE MiB from a pool, which its last user frees.
 *
 *   counted-pool LAST SIZE
 *
 * The first worker grows the pool, and the second borrows the same buffer after it. LAST, `first` or
 * `second`, leaves last. A worker waits only a little for the other, so either can also run alone.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CALL(name, ...) (((int (*)())dlsym(driver, #name))(__VA_ARGS__) ? exit(1) : (void)0)
#define AWAIT(condition) for (int waited = 0; !(condition) && waited < 40; waited++) usleep(10000)

static void *driver, *context, *kernel;
static size_t size;
static int last;
static atomic_int arrived, worked, users;
static _Atomic uint64_t spare;

static void *work(void *argument) {
    int position = argument != NULL;
    uint64_t buffer;
    void *arguments[] = {&buffer};
    while (position && !arrived) usleep(1000);
    CALL(cuCtxSetCurrent, context);
    users++;
    arrived++;
    AWAIT(arrived == 2 && worked >= position);
    if (!(buffer = atomic_exchange(&spare, 0))) CALL(cuMemAlloc_v2, &buffer, size);
    CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    spare = buffer;
    worked++;
    if (position == last) AWAIT(users == 1);
    if (--users == 0) CALL(cuMemFree_v2, atomic_exchange(&spare, 0));
    return NULL;
}

int main(int count, char **words) {
    const char *ptx = ".version 6.3\n.target sm_50\n.address_size 64\n.visible .entry prove(.param .u64 out)\n{\nret;\n}\n";
    void *module;
    pthread_t first, second;
    if (count != 3 || !(driver = dlopen("libcuda.so.1", RTLD_NOW))) return 2;
    last = !strcmp(words[1], "second");
    size = (size_t)atoi(words[2]) << 20;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, ptx);
    CALL(cuModuleGetFunction, &kernel, module, "prove");
    pthread_create(&first, NULL, work, NULL);
    pthread_create(&second, NULL, work, words);
    pthread_join(first, NULL);
    return pthread_join(second, NULL);
}
