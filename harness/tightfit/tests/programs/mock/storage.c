/* A library that needs static thread-local storage, as a shared jemalloc does with about 2.6 KiB.
   That storage comes out of every thread's stack, so it also starts a thread with a small one. */
#include <pthread.h>
#include <stdlib.h>

__thread char storage[6000] __attribute__((tls_model("initial-exec")));

static void *touch(void *none) { return storage[0] = 1, none; }

__attribute__((constructor)) static void start(void) {
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 << 10);
    if (pthread_create(&thread, &small, touch, NULL) || pthread_join(thread, NULL)) exit(99);
}
