/* Makes a CUDA context and allocates the MiB in its first argument. With a second argument, it
 * then runs that as a shell command. It exits with 1 if anything fails. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
    int (*start)(unsigned) = dlsym(driver, "cuInit");
    int (*create)(void **, unsigned, int) = dlsym(driver, "cuCtxCreate_v2");
    int (*allocate)(uint64_t *, size_t) = dlsym(driver, "cuMemAlloc_v2");
    uint64_t address;
    if (start(0) || create(&context, 0, 0) || allocate(&address, atol(arguments[1]) << 20)) return 1;
    return count > 2 && system(arguments[2]);
}
