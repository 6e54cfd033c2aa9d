/* The cards, their identities, and the memory that all processes share. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef MOCK_VERSION
#define MOCK_VERSION 11080
#endif

static uint64_t setting(const char *name, uint64_t usual) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : usual;
}

#define MIB ((uint64_t)1 << 20)
#define MOST_CARDS 8
#define CARDS ((int)setting("MOCK_CARDS", 4))
#define BY_SIZE(small, large) (setting("MOCK_LARGE", 0) ? (large) : (small))
#define NAME BY_SIZE("NVIDIA Mock: 8GB #1", "NVIDIA Mock 80GB")
#define TOTAL (BY_SIZE(8192, 82400) * MIB)
#define MEMORY (BY_SIZE(7800, 81920) * MIB)
#define SMS BY_SIZE(20, 132)
#define THREADS BY_SIZE(1536, 2048)
#define MAJOR BY_SIZE(8, 9)
#define MINOR BY_SIZE(9, 0)
#define SHARED BY_SIZE(101376, 232448)
#define DRIVER_USE (10 * MIB)
#define UNREACHABLE (4 * MIB)
#define CONTEXT (90 * MIB)

/* Cards are numbered as NVML numbers them, by their place on the bus. */
#define DOMAIN 1
#define BUS(card) (0x17 + 0x20 * (card))
#define SLOT 6

static void uuid_bytes(int card, unsigned char *bytes) {
    for (int at = 0; at < 16; at++) bytes[at] = 0xa0 + card * 0x11 + at;
}

static char *uuid_text(int card, char *text) {
    unsigned char bytes[16];
    char *end = text + sprintf(text, "GPU");
    uuid_bytes(card, bytes);
    for (int at = 0; at < 16; at++) end += sprintf(end, at % 2 || at == 2 || at > 10 ? "%02x" : "-%02x", bytes[at]);
    return text;
}

static int card_at(const char *bus_id) {
    unsigned domain, bus, slot;
    if (sscanf(bus_id, "%x:%x:%x", &domain, &bus, &slot) != 3) return -1;
    for (int card = 0; card < CARDS; card++)
        if (domain == DOMAIN && bus == BUS(card) && slot == SLOT) return card;
    return -1;
}

/* CUDA puts the fastest card first, which here is the last on the bus. */
static int card_by_index(int index) {
    const char *order = getenv("CUDA_DEVICE_ORDER");
    return order && !strcmp(order, "PCI_BUS_ID") ? index : CARDS - 1 - index;
}

static int card_named(const char *entry) {
    char text[64], *end;
    long index = strtol(entry, &end, 10);
    if (end != entry && !*end) return index >= 0 && index < CARDS ? card_by_index(index) : -1;
    for (int card = 0; card < CARDS; card++)
        if (strlen(entry) > 4 && !strncasecmp(uuid_text(card, text), entry, strlen(entry))) return card;
    return -1;
}

static int visible[MOST_CARDS], visible_count;

/* The list ends at the first entry that names no card. */
static void read_visible_list(void) {
    const char *variable = getenv("CUDA_VISIBLE_DEVICES");
    char *list = strdup(variable ?: ""), *rest = list;
    for (visible_count = 0; visible_count < CARDS; visible_count++) {
        int card = !variable ? card_by_index(visible_count) : rest ? card_named(strsep(&rest, ",")) : -1;
        if (card < 0) break;
        visible[visible_count] = card;
    }
    free(list);
}

static uint64_t whole_mib(uint64_t bytes) { return (bytes + MIB - 1) / MIB * MIB; }

static uint64_t stacks(uint64_t frame) {
    return whole_mib((frame * setting("MOCK_STACK_COPIES", 1) + 608) * SMS * THREADS);
}

static int64_t held[MOST_CARDS];

/* What a process holds on a card is the length of the file PID.CARD. With no folder it is alone. */
static uint64_t used(int card, unsigned *processes) {
    uint64_t sum = setting("MOCK_DESKTOP", 0) * MIB;
    if (!getenv("MOCK_CARD")) return sum + held[card];
    DIR *folder = opendir(getenv("MOCK_CARD"));
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat file;
        int pid, on;
        if (sscanf(entry->d_name, "%d.%d", &pid, &on) != 2 || on != card || kill(pid, 0)) continue;
        if (fstatat(dirfd(folder), entry->d_name, &file, 0)) continue;
        sum += file.st_size;
        if (processes) ++*processes;
    }
    closedir(folder);
    return sum;
}

static uint64_t free_on(int card) { return MEMORY - DRIVER_USE - used(card, NULL); }

/* A negative size gives memory back. */
static int take(int card, int64_t bytes) {
    char path[4096];
    if (bytes > 0 && bytes + UNREACHABLE > free_on(card)) return 2;
    held[card] += bytes;
    if (!getenv("MOCK_CARD")) return 0;
    snprintf(path, sizeof path, "%s/%d.%d", getenv("MOCK_CARD"), getpid(), card);
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    if (ftruncate(file, held[card])) abort();
    return close(file);
}
