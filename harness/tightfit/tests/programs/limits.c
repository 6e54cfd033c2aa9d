/* Asks a CUDA driver for one thing at or past a card's limit: limits WHAT AMOUNT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/wait.h>

#define MIB (1L << 20)
#define TRY(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)
#define CALL(...) (TRY(__VA_ARGS__) ? exit(1) : (void)0)

static void *driver;

static void *kernel(long target, const char *top, const char *body, long amount) {
    char *format, *ptx;
    void *module, *function;
    asprintf(&format, ".version 8.0\n.target sm_%ld\n.address_size 64\n%s\n.entry work() {\n%s\nret;\n}", target, top, body);
    asprintf(&ptx, format, amount);
    CALL(cuModuleLoadData, &module, ptx);
    CALL(cuModuleGetFunction, &function, module, "work");
    return function;
}

static void launch(void *function) {
    CALL(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

/* Takes up to that many pieces and gives them back. Says whether it got them all. */
static int take_pieces(int most, long size) {
    static void *pieces[4096];
    int count = 0;
    while (count < most && !TRY(cuMemAlloc_v2, &pieces[count], size * MIB)) count++;
    int got_all = count == most;
    while (count) CALL(cuMemFree_v2, pieces[--count]);
    return got_all;
}

int main(int count, char **words) {
    void *context, *memory;
    size_t free, total;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    for (words++; *words; words += 2) {
        long amount = atol(words[1]);
        int status;
#define IS(what) (!strcmp(words[0], what))
        if (IS("fork") && fork()) return wait(&status), WEXITSTATUS(status);
        if (TRY(cuInit, 0)) return 0;
        CALL(cuDevicePrimaryCtxRetain, &context, 0);
        CALL(cuCtxSetCurrent, context);
        if (IS("take")) CALL(cuMemAlloc_v2, &memory, amount * MIB);
        if (IS("try")) TRY(cuMemAlloc_v2, &memory, amount * MIB);
        if (IS("nowhere")) TRY(cuMemAlloc_v2, NULL, amount * MIB);
        if (IS("rows")) CALL(cuMemAllocPitch_v2, &memory, &total, 1L, amount, 4);
        if (IS("wants") && (CALL(cuMemGetInfo_v2, &free, &total), free < amount * MIB)) return 0;
        if (IS("probe")) take_pieces(4096, 256);
        if (IS("columns") && !take_pieces(amount, 2048)) return 0;
        if (IS("exit")) exit(amount);
        if (IS("_exit")) _exit(amount);
        if (IS("signal")) kill(getpid(), amount);
        if (IS("sleep")) sleep(amount);
        if (IS("target")) launch(kernel(amount, "", "", 0));
        if (IS("shared")) launch(kernel(60, "", ".shared .b8 s[%ld];", amount));
        if (IS("constant")) launch(kernel(60, ".const .b8 c[%ld];", "", amount));
        if (IS("alias")) launch(kernel(60, ".func f() { .local .b8 d[%ld]; ret; }\n.func g();\n.alias g, f;", "call g;", amount));
        if (IS("argument")) launch(kernel(60, ".func f();", "{ .param .b8 p[%ld]; call f, (p); }", amount));
        if (IS("printf")) {
            CALL(cuCtxSetLimit, 1, amount * MIB);
            launch(kernel(60, ".extern .func vprintf();", "call vprintf;", 0));
        }
        if (IS("cooperative")) CALL(cuLaunchCooperativeKernel, kernel(60, "", "", 0), (int)amount, 1, 1, 1024, 1, 1, 0, NULL, NULL);
        if (IS("cluster")) {
            unsigned attribute[18] = {4, 0, amount, 1, 1};
            struct { unsigned shape[7]; void *stream, *attributes; unsigned count; } config = {{amount, 1, 1, 32, 1, 1}, 0, attribute, 1};
            CALL(cuLaunchKernelEx, &config, kernel(60, "", "", 0), NULL, NULL);
        }
    }
}
