// Prints a digest of each operation's results on fixed inputs. It is built to PTX alone, so a card
// and `--on cpu` start from the same text. Only operations whose results PTX defines are here.
#include <cooperative_groups.h>

#include <cstdint>
#include <cstdio>

const int THREADS = 4096, BLOCK = 128;

__device__ uint64_t input(uint64_t seed) {
    const uint64_t edges[] = {0, 1, ~0ull, 1ull << 31, 1ull << 63, 0x7fffffff, 0x7f800000, 0x7ffull << 52};
    seed = (seed + 1) * 0x9e3779b97f4a7c15;
    seed = (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9;
    return seed >> 61 ? seed ^ seed >> 32 : edges[seed >> 20 & 7];
}

// The payload of a NaN is not defined.
__device__ uint64_t bits(float x) { return x != x ? 1 : __float_as_uint(x); }
__device__ uint64_t bits(double x) { return x != x ? 1 : __double_as_longlong(x); }
template <class T> __device__ uint64_t bits(T x) { return x; }

__device__ uint64_t carried(uint32_t a, uint32_t b, uint32_t c) {
    uint32_t low, high;
    asm("mad.lo.cc.u32 %0, %2, %3, %4; madc.hi.cc.u32 %1, %2, %3, %4; addc.u32 %0, %0, 0;"
        "sub.cc.u32 %0, %0, %2; subc.u32 %1, %1, %3;"
        : "=&r"(low), "=&r"(high) : "r"(a), "r"(b), "r"(c));
    return (uint64_t)high << 32 | low;
}

__device__ __noinline__ uint32_t recursive(uint32_t n) { return n < 2 ? n : recursive(n - 1) * 3 ^ recursive(n - 2); }

__device__ uint32_t block_sum(uint32_t value) {
    __shared__ uint32_t sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, value);
    __syncthreads();
    return sum;
}

#define ROUNDED(X, name, arguments) \
    X(name##_rn arguments) X(name##_rz arguments) X(name##_ru arguments) X(name##_rd arguments)

#define OPERATIONS(X)                                                                                  \
    X(a * b + c) X(__umulhi(a, b)) X(__mulhi(a, b)) X(__umul64hi(p, q)) X(__mul24(a, b))               \
    X(a / (b | 1)) X((int64_t)p % (int64_t)(q >> 1 | 1)) X((int)a >> (b & 31)) X(p << (b & 63))        \
    X(carried(a, b, c)) X(__clz(a)) X(__popcll(p)) X(__brev(a)) X(__ffs(a)) X(__byte_perm(a, b, c))    \
    X(__funnelshift_l(a, b, c)) X(__funnelshift_rc(a, b, c & 63)) X(__sad(a, b, c)) X(__dp4a(a, b, c)) \
    ROUNDED(X, __fadd, (x, y)) ROUNDED(X, __fmul, (x, y)) ROUNDED(X, __fmaf, (x, y, x))                \
    ROUNDED(X, __fdiv, (x, y)) ROUNDED(X, __fsqrt, (x)) ROUNDED(X, __frcp, (x))                        \
    ROUNDED(X, __dadd, (u, v)) ROUNDED(X, __dmul, (u, v)) ROUNDED(X, __fma, (u, v, u))                 \
    ROUNDED(X, __ddiv, (u, v)) ROUNDED(X, __dsqrt, (u)) ROUNDED(X, __double2float, (u))                \
    ROUNDED(X, __float2int, (x)) ROUNDED(X, __double2ull, (u)) ROUNDED(X, __ll2float, (p))             \
    X(fminf(x, y)) X(__saturatef(x)) X(x < y) X(rint(u))                                               \
    X(__shfl_sync(~0u, a, b, 8)) X(__shfl_up_sync(~0u, p, 3)) X(__shfl_xor_sync(~0u, a, 5))            \
    X(__ballot_sync(~0u, a & 1)) X(__match_any_sync(~0u, a & 3)) X(__syncthreads_count(a & 1))         \
    X(block_sum(a)) X(recursive(a % 9))

#define NAME(operation) #operation,
const char *const NAMES[] = {OPERATIONS(NAME) "the grid's barrier"};
const int COUNT = sizeof NAMES / sizeof *NAMES;

__global__ void operate(unsigned long long *digests) {
    uint64_t id = blockIdx.x * BLOCK + threadIdx.x, p = input(3 * id), q = input(3 * id + 1);
    uint32_t a = p, b = q, c = input(3 * id + 2);
    float x = __uint_as_float(a), y = __uint_as_float(b);
    double u = __longlong_as_double(p), v = __longlong_as_double(q);
#define DIGEST(operation) atomicAdd(digests++, bits(operation) * (2 * id + 1));
    OPERATIONS(DIGEST)
}

__global__ void take_turns(unsigned long long *digest) {
    for (unsigned turn = 0; turn < gridDim.x; turn++) {
        if (blockIdx.x == turn && threadIdx.x == 0) *digest = *digest * 31 + turn;
        cooperative_groups::this_grid().sync();
    }
}

int main() {
    unsigned long long *digests, *last, back[COUNT];
    void *arguments[] = {&last};
    cudaMalloc(&digests, sizeof back);
    cudaMemset(digests, 0, sizeof back);
    last = digests + COUNT - 1;
    operate<<<THREADS / BLOCK, BLOCK>>>(digests);
    cudaLaunchCooperativeKernel((void *)take_turns, 8, BLOCK, arguments);
    cudaMemcpy(back, digests, sizeof back, cudaMemcpyDeviceToHost);
    if (cudaError_t error = cudaGetLastError()) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        return 1;
    }
    for (int at = 0; at < COUNT; at++) printf("%016llx %s\n", back[at], NAMES[at]);
}
