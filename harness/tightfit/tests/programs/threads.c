/* Two workers that each take SIZE MiB, launch a kernel, and give the memory back.
 *
 *   threads TIMING SOURCE SIZE
 *
 *   TIMING  together  both hold their memory at once, if they both come within half a second
 *           apart     the second starts its work after the first has ended its own
 *           joined    the second is started after the first has been joined
 *           cut-short the second has taken only 1 MiB, and launched nothing, when the program fails
 *           by-turns  together if the file `overlap` exists, and apart otherwise
 *   SOURCE  driver    each asks the driver
 *           pool      a pool keeps what is given back, and hands it to the next worker
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CALL(name, ...) (((int (*)())dlsym(driver, #name))(__VA_ARGS__) ? exit(1) : (void)0)

static void *driver, *context, *kernel;
static size_t size;
static int is_together, is_cut_short, is_pooled;
static atomic_int holding, ended;
static _Atomic uint64_t spare;

static void *work(void *position) {
    uint64_t buffer;
    void *arguments[] = {&buffer};
    while (position && !(is_together ? holding : ended)) usleep(1000);
    CALL(cuCtxSetCurrent, context);
    if (position && is_cut_short) {
        CALL(cuMemAlloc_v2, &buffer, (size_t)1 << 20);
        exit(1);
    }
    if (!(buffer = atomic_exchange(&spare, 0))) CALL(cuMemAlloc_v2, &buffer, size);
    CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    holding++;
    for (int waited = 0; is_together && holding < 2 && waited < 50; waited++) usleep(10000);
    if (is_pooled) spare = buffer;
    else CALL(cuMemFree_v2, buffer);
    ended++;
    return NULL;
}

int main(int count, char **words) {
    const char *ptx = ".version 6.3\n.target sm_50\n.address_size 64\n.visible .entry prove(.param .u64 out)\n{\nret;\n}\n";
    void *module;
    pthread_t first, second;
    if (count != 4 || !(driver = dlopen("libcuda.so.1", RTLD_NOW))) return 2;
    int is_joined = !strcmp(words[1], "joined");
    is_together = !strcmp(words[1], "together") || (!strcmp(words[1], "by-turns") && !access("overlap", F_OK));
    is_cut_short = !strcmp(words[1], "cut-short");
    is_pooled = !strcmp(words[2], "pool");
    size = (size_t)atoi(words[3]) << 20;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, ptx);
    CALL(cuModuleGetFunction, &kernel, module, "prove");
    pthread_create(&first, NULL, work, NULL);
    if (is_joined) pthread_join(first, NULL);
    pthread_create(&second, NULL, work, words);
    if (!is_joined) pthread_join(first, NULL);
    return pthread_join(second, NULL);
}
