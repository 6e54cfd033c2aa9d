/* Uses NVIDIA's libraries as its first argument says. It opens them by name, so that it
   needs none of NVIDIA's files. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(got, wanted)                                                              \
    do {                                                                                 \
        long long found = (got);                                                         \
        if (found != (wanted)) fprintf(stderr, "line %d: %lld\n", __LINE__, found), exit(99); \
    } while (0)
#define IN(library, name) ((int (*)())dlsym(dlopen(library, RTLD_NOW), #name))
#define BLAS(name) IN("libcublas.so.12", name)
#define LT(name) IN("libcublasLt.so.13", name)
#define RAND(name) IN("libcurand.so.10", name)
#define DNN(name) IN("libcudnn.so.9", name)
#define FFT(name) IN("libcufft.so.12", name)
#define SOLVER(name) IN("libcusolver.so.11", name)
#define RUNTIME(name) IN("libcudart.so.12", name)

static void *take(size_t size) {
    void *memory = NULL;
    RUNTIME(cudaMalloc)(&memory, size);
    return memory;
}

static int multiply(void *handle, int side, void *a, void *c) {
    float one = 1;
    return BLAS(cublasSgemm_v2)(handle, 0, 0, side, side, side, &one, a, side, a, side, &one, c, side);
}

static void settings(void *handle) {
    int mode = -1, version = 0;
    void *stream = NULL;
    EXPECT(BLAS(cublasGetMathMode)(handle, &mode) | mode, 0);
    EXPECT(BLAS(cublasSetMathMode)(handle, 3) | BLAS(cublasGetMathMode)(handle, &mode), 0);
    EXPECT(mode, 3);
    EXPECT(BLAS(cublasSetStream_v2)(handle, (void *)2) | BLAS(cublasGetStream_v2)(handle, &stream), 0);
    EXPECT((intptr_t)stream, 2);
    EXPECT(BLAS(cublasGetVersion_v2)(handle, &version), 0);
    EXPECT(version / 10000, 12);
    EXPECT(BLAS(cublasSetMathMode)((void *)8, 0), 1);
}

static void pointers(void *handle, void *matrix) {
    float values[4] = {1, 2, 3, 4}, back[4] = {0}, dot = 7;
    EXPECT(multiply(handle, 64, matrix, matrix), 0);
    EXPECT(multiply(handle, 64, matrix, NULL), 13);
    EXPECT(multiply(handle, 64, values, matrix), 13);
    EXPECT(multiply(handle, 0, NULL, NULL), 0);
    EXPECT(BLAS(cublasSetVector)(2, 4, values, 2, matrix, 1) | BLAS(cublasGetVector)(2, 4, matrix, 1, back, 1), 0);
    EXPECT(back[0] * 10 + back[1], 13);
    EXPECT(BLAS(cublasSdot_v2)(handle, 4, matrix, 1, matrix, 1, &dot), 0);
    EXPECT(dot, 0);
}

static void descriptors(void *matrix) {
    void *handle, *operation, *layout, *preference, *generator;
    uint64_t rows = 0, workspace = 1 << 20, result[12];
    size_t written = 0;
    int count = 0;
    float one = 1;
    EXPECT(LT(cublasLtCreate)(&handle) | LT(cublasLtMatmulDescCreate)(&operation, 68, 0), 0);
    EXPECT(LT(cublasLtMatrixLayoutCreate)(&layout, 0, 32L, 16L, 32L), 0);
    EXPECT(LT(cublasLtMatrixLayoutGetAttribute)(layout, 2, &rows, 8L, &written), 0);
    EXPECT(rows * 10 + written, 328);
    EXPECT(LT(cublasLtMatmulPreferenceCreate)(&preference), 0);
    EXPECT(LT(cublasLtMatmulPreferenceSetAttribute)(preference, 1, &workspace, 8L), 0);
    EXPECT(LT(cublasLtMatmulAlgoGetHeuristic)(handle, operation, layout, layout, layout, layout, preference, 1, result, &count), 0);
    EXPECT(count == 1 && result[8] == workspace, 1);
    EXPECT(LT(cublasLtMatmul)(handle, operation, &one, matrix, layout, matrix, layout, &one, NULL, layout, matrix, layout, result, NULL, 0L, NULL), 0);
    EXPECT(RAND(curandCreateGenerator)(&generator, 100) | RAND(curandSetPseudoRandomGeneratorSeed)(generator, 5L), 0);
    EXPECT(RAND(curandGenerateUniform)(generator, matrix, 16L), 0);
    EXPECT(RAND(curandGenerateUniform)(generator, NULL, 16L), 201);
}

static void convolution(void *matrix) {
    void *handle, *heuristic, *plan, *pack, *nothing = NULL;
    int64_t count = 0, workspace = -1;
    EXPECT(DNN(cudnnCreate)(&handle) | DNN(cudnnBackendCreateDescriptor)(4, &heuristic), 0);
    EXPECT(DNN(cudnnBackendGetAttribute)(heuristic, 202, 15, 0L, &count, NULL), 0);
    EXPECT(count, 1);
    EXPECT(DNN(cudnnBackendCreateDescriptor)(5, &plan) | DNN(cudnnBackendCreateDescriptor)(16, &pack), 0);
    EXPECT(DNN(cudnnBackendGetAttribute)(plan, 402, 3, 1L, NULL, &workspace) | workspace, 0);
    EXPECT(DNN(cudnnBackendSetAttribute)(pack, 1001, 6, 1L, &matrix) | DNN(cudnnBackendExecute)(handle, plan, pack), 0);
    EXPECT(DNN(cudnnBackendSetAttribute)(pack, 1001, 6, 1L, &nothing) | DNN(cudnnBackendExecute)(handle, plan, pack), 5000);
}

static void *described(int kind, int attribute, int type, long count, void *value) {
    void *descriptor;
    EXPECT(DNN(cudnnBackendCreateDescriptor)(kind, &descriptor) | DNN(cudnnBackendSetAttribute)(descriptor, attribute, type, count, value), 0);
    return descriptor;
}

/* The backward pass's workspace gets from its queries to the plan. */
static void attention(void) {
    int64_t sides[4] = {2, 8, 512, 64}, workspace = 0;
    void *queries = described(17, 902, 3, 4, sides), *operation = described(43, 2851, 15, 1, &queries);
    void *graph = described(15, 801, 15, 1, &operation), *heuristic = described(4, 201, 15, 1, &graph), *engine;
    EXPECT(DNN(cudnnBackendCreateDescriptor)(3, &engine) | DNN(cudnnBackendGetAttribute)(heuristic, 202, 15, 1L, NULL, &engine), 0);
    EXPECT(DNN(cudnnBackendGetAttribute)(described(5, 401, 15, 1, &engine), 402, 3, 1L, NULL, &workspace), 0);
    EXPECT(workspace, 4 * 2 * 8 * 512 * (64 + 1));
}

/* The networks of PyTorch's issue 2895, with the parameters and the reserves that it printed. */
static void recurrent(int cell, size_t parameters, size_t reserved) {
    void *handle, *network, *steps, *matrix, *weights, *bias;
    size_t size, workspace, reserve;
    int type, rank, sides[3], strides[3];
    EXPECT(DNN(cudnnCreate)(&handle) | DNN(cudnnCreateRNNDescriptor)(&network), 0);
    EXPECT(DNN(cudnnCreateRNNDataDescriptor)(&steps) | DNN(cudnnCreateTensorDescriptor)(&matrix), 0);
    EXPECT(DNN(cudnnSetRNNDescriptor_v8)(network, 0, cell, 2, 0, 0, 0, 0, 0, 123, 320, 320, 4, NULL, 0), 0);
    EXPECT(DNN(cudnnSetRNNDataDescriptor)(steps, 0, 0, 1000, 25, 123, NULL, NULL), 0);
    EXPECT(DNN(cudnnGetRNNWeightSpaceSize)(handle, network, &size), 0);
    EXPECT(size / 4 + 3210, parameters);
    EXPECT(DNN(cudnnGetRNNTempSpaceSizes)(handle, network, 1, steps, &workspace, &reserve), 0);
    EXPECT(reserve, reserved);
    EXPECT(workspace > size, 1);
    EXPECT(DNN(cudnnGetRNNWeightParams)(handle, network, 0, size, (void *)4096, 1, matrix, &weights, NULL, &bias), 0);
    EXPECT((intptr_t)weights, 4096 + 4 * 320 * 123);
    EXPECT(DNN(cudnnGetTensorNdDescriptor)(matrix, 3, &type, &rank, sides, strides), 0);
    EXPECT(rank == 3 && sides[1] == 320 && sides[2] == 123, 1);
}

static void solver(void *matrix) {
    void *handle;
    int elements = 0;
    size_t on_device = 0, on_host = 1;
    EXPECT(SOLVER(cusolverDnCreate)(&handle) | SOLVER(cusolverDnSgetrf_bufferSize)(handle, 1000, 1000, matrix, 1000, &elements), 0);
    EXPECT(elements > 1000 && elements < 1000 * 1000, 1);
    EXPECT(SOLVER(cusolverDnSgetrf)(handle, 1000, 1000, matrix, 1000, matrix, matrix, matrix), 0);
    EXPECT(SOLVER(cusolverDnSgetrf)(handle, 1000, 1000, NULL, 1000, matrix, matrix, matrix), 6);
    EXPECT(SOLVER(cusolverDnXsyevd_bufferSize)(handle, NULL, 1, 0, 1000L, 1, matrix, 1000L, 1, matrix, 1, &on_device, &on_host), 0);
    EXPECT(on_device / (8 * 1000 * 1000) * 10 + on_host, 30);
}

/* A plan of 64 MiB takes its work area, and one whose program brings that takes none. */
static void transforms(void *matrix) {
    int plan, manual;
    size_t size = 0;
    EXPECT(FFT(cufftPlan2d)(&plan, 2048, 4096, 0x29), 0);
    EXPECT(FFT(cufftDestroy)(plan), 0);
    EXPECT(FFT(cufftPlan2d)(&plan, 2048, 4096, 0x29) | FFT(cufftExecC2C)(plan, matrix, matrix, 1), 0);
    EXPECT(FFT(cufftExecC2C)(plan, matrix, NULL, 1), 6);
    EXPECT(FFT(cufftCreate)(&manual), 0);
    EXPECT(FFT(cufftSetAutoAllocation)(manual, 0) | FFT(cufftMakePlan1d)(manual, 1 << 20, 0x6a, 8, &size), 0);
    EXPECT(size, 8 * 16 * ((1 << 19) + 1));
    EXPECT(FFT(cufftEstimate1d)(65537, 0x29, 1, &size), 0);
    EXPECT(size, 4 * 8 * 65537);
}

int main(int count, char **words) {
    void *matrix = take(4 << 20), *handle, *other;
    if (count < 2 || BLAS(cublasCreate_v2)(&handle) != 0) return 1;
    if (!strcmp(words[1], "behaves")) settings(handle), pointers(handle, matrix), descriptors(matrix), convolution(matrix);
    if (!strcmp(words[1], "workspaces")) attention(), recurrent(2, 3038090, 736000000), recurrent(3, 2279370, 864000000), solver(matrix);
    if (!strcmp(words[1], "transforms")) transforms(matrix);
    if (!strcmp(words[1], "newest")) return printf("status %d\n", IN("libcublas.so.13", cublasCreate_v2)(&other)) > 0;
    if (!strcmp(words[1], "narrow")) {
        void *operation, *layout, *preference, *result[12];
        EXPECT(LT(cublasLtCreate)(&other) | LT(cublasLtMatmulDescCreate)(&operation, 68, 0), 0);
        EXPECT(LT(cublasLtMatrixLayoutCreate)(&layout, atoi(words[2]), 32L, 32L, 32L) | LT(cublasLtMatmulPreferenceCreate)(&preference), 0);
        return LT(cublasLtMatmulAlgoGetHeuristic)(other, operation, layout, layout, layout, layout, preference, 1, result, &count);
    }
    if (!strcmp(words[1], "multiplies")) printf("status %d\n", multiply(handle, 4, matrix, matrix));
    if (!strcmp(words[1], "handles")) {
        EXPECT(BLAS(cublasCreate_v2)(&other) | BLAS(cublasDestroy_v2)(other), 0);
        EXPECT(BLAS(cublasCreate_v2)(&other), 0);
    }
    if (!strcmp(words[1], "lacking")) BLAS(cublasXtCreate)(&other), DNN(cudnnCTCLoss_v8)(other);
    return 0;
}
