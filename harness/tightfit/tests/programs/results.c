/* A CUDA program that acts on its kernels' results, or on the card's size. It exits with 1 if a step fails.
 *
 *   results [STEP]...      sizes are in MiB
 *
 *   take=SIZE  fail  sleep=SECONDS
 *   compute        launches a kernel that could write a word
 *   log            prints the word
 *   flag           fails if the word is not zero
 *   check          fails if the word is zero
 *   sized=UNIT     takes that many bytes for each that the word counts
 *   padded         takes a page if the word is 1, as a program that rejects absurd counts does
 *   masked         takes a page if the word's last byte is not zero
 *   on-zero=SIZE   takes memory only if the word is zero, as a mixed-precision optimizer does
 *   on-other=SIZE  takes memory only if it is not
 *   odd-call=LEAST calls a function that a dry run cannot serve, if the word is at least that
 *   until=FLAG     takes a GiB and computes, until the word is not zero (1) or is zero (0)
 *   spin           waits until the word is not zero
 *   if-room=SIZE   takes memory and computes, if the card has that much free
 *   below=SIZE     succeeds at once, unless the card has less than that much free
 *   wants=SIZE     fails unless the card has that much free
 *   chunks=SIZE    computes over that much, in as many chunks as the free memory allows
 *   batch=SIZE     takes memory, computes and frees it, or skips the batch if it is refused
 *   retry=SIZE     takes memory, and after a refusal frees the last buffer and asks again
 *   share=PERCENT  takes that share of the free memory
 *   stdin          reads a size from standard input, and takes it
 *   listen=PORT    waits for 0.3 s, and holds the port for as long
 *   tell=PORT      sends a datagram to the test on this machine, which counts the runs
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define CALL(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)
#define IS(name) (length == strlen(name) && !strncmp(step, name, length))

static void *driver, *kernel;
static uint64_t slot, last;

static int take(size_t bytes) { return CALL(cuMemAlloc_v2, &last, bytes); }

static int compute(void) {
    void *arguments[] = {&slot};
    return CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
}

static uint32_t word(void) {
    uint32_t word = 7;
    CALL(cuMemcpyDtoH_v2, &word, slot, sizeof word);
    return word;
}

static size_t free_memory(void) {
    size_t free = 0, total;
    CALL(cuMemGetInfo_v2, &free, &total);
    return free;
}

static int chunks(size_t size) {
    size_t count = size / free_memory() + 1;
    int error = take(size / count);
    while (count-- && !error) error = compute();
    return error;
}

static int tell(int port) {
    struct sockaddr_in test = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return sendto(socket(AF_INET, SOCK_DGRAM, 0), "", 1, 0, (struct sockaddr *)&test, sizeof test) != 1;
}

static int hold(int port) {
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int file = socket(AF_INET, SOCK_DGRAM, 0);
    return usleep(300000) || bind(file, (struct sockaddr *)&own, sizeof own) || usleep(300000) || close(file);
}

static int perform(const char *step) {
    size_t length = strcspn(step, "="), a = 0;
    uint64_t earlier = last;
    sscanf(step + length, "=%zu", &a);
    if (IS("take")) return take(a * MIB);
    if (IS("sleep")) return sleep(a);
    if (IS("compute")) return compute();
    if (IS("log")) return printf("result %u\n", word()) < 0;
    if (IS("flag")) return word() != 0;
    if (IS("check")) return word() == 0;
    if (IS("sized")) return word() && take(word() * a);
    if (IS("padded")) return word() == 1 && take(2 * MIB);
    if (IS("masked")) return word() >> 24 && take(2 * MIB);
    if (IS("on-zero")) return !word() && take(a * MIB);
    if (IS("on-other")) return word() && take(a * MIB);
    if (IS("odd-call")) return word() >= a && CALL(cuMemcpyHtoD, 0, &a, 0) < 0;
    if (IS("if-room")) return free_memory() > a * MIB && (take(a * MIB) || compute());
    if (IS("below") && free_memory() >= a * MIB) _exit(0);
    if (IS("below")) return 0;
    if (IS("listen")) return hold(a);
    if (IS("wants")) return free_memory() < a * MIB;
    if (IS("chunks")) return chunks(a * MIB);
    if (IS("batch")) return !take(a * MIB) && (compute() || CALL(cuMemFree_v2, last));
    if (IS("retry")) return take(a * MIB) && (CALL(cuMemFree_v2, earlier) || take(a * MIB));
    if (IS("share")) return take(free_memory() / 100 * a);
    if (IS("stdin")) return scanf("%zu", &a) != 1 || take(a * MIB);
    if (IS("tell")) return tell(a);
    if (IS("until")) {
        while (!take(1024 * MIB) && !compute())
            if (!word() == !a) return 0;
        return 1;
    }
    if (IS("spin")) {
        while (!word()) usleep(1000);
        return 0;
    }
    return IS("fail") || fprintf(stderr, "results: unknown step %s\n", step);
}

int main(int count, char **steps) {
    const char *ptx = ".version 6.3\n.target sm_50\n.address_size 64\n.visible .entry count(.param .u64 out)\n{\nret;\n}\n";
    void *context, *module;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || CALL(cuInit, 0) || CALL(cuDevicePrimaryCtxRetain, &context, 0) || CALL(cuCtxSetCurrent, context) ||
        CALL(cuModuleLoadData, &module, ptx) || CALL(cuModuleGetFunction, &kernel, module, "count") ||
        CALL(cuMemAlloc_v2, &slot, (size_t)4))
        return 1;
    for (int i = 1; i < count; i++)
        if (perform(steps[i])) return 1;
    return 0;
}
