/* Code and graphs. Every module has one kernel, `work`, whose frame is 8192 bytes here. */

static char module, function, library, kernel, captured_function, module_of_library;

/* A context and a module that no public call made, as by the CUDA 11 runtime. */
void *mock_private_start(void) { return cuDevicePrimaryCtxRetain(&current, 0), &module; }

API cuModuleLoadData(void **out, const void *image) { NEEDS_CONTEXT; return *out = &module, setting("MOCK_NO_CODE", 0) * 209; }
API cuLibraryLoadData(void **out, const void *image) { NEEDS_INIT; return *out = &library, 0; }

API cuModuleGetFunction(void **out, void *from, const char *name) {
    NEEDS_CONTEXT;
    return from != &module ? 400 : (*out = &function, 0);
}

API cuLibraryGetKernel(void **out, void *from, const char *name) { return from != &library ? 400 : (*out = &kernel, 0); }

API cuModuleGetGlobal_v2(uint64_t *out, uint64_t *size, void *from, const char *name) {
    return from != &module ? 400 : (*size = 1024 * MIB, 0);
}

static int is_function(void *handle) { return handle == &function || handle == &captured_function; }

API cuFuncGetAttribute(int *value, int which, void *of) { return is_function(of) ? (*value = which == 3 ? 8192 : 0, 0) : 400; }

API cuKernelGetAttribute(int *value, int which, void *of, int device) {
    return of == &kernel ? cuFuncGetAttribute(value, which, &function) : 400;
}

API cuFuncGetName(const char **name, void *of) { return is_function(of) ? (*name = "work", 0) : 400; }
API cuFuncSetAttribute(void *of, int which, int value) { return !is_function(of) ? 400 : which == 8 && value > SHARED; }

API cuFuncGetModule(void **out, void *of) {
    return is_function(of) ? (*out = of == &function ? &module : &module_of_library, 0) : 400;
}

API cuLaunchKernel(void *what) { NEEDS_CONTEXT; return is_function(what) || what == &kernel ? 0 : 400; }
API cuLaunchCooperativeKernel(void *what) { return cuLaunchKernel(what); }
API cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *of, int threads) { return *blocks = THREADS / threads, 0; }
API cuLaunchKernelEx(void *configuration, void *what) { return cuLaunchKernel(what); }

/* Every graph is one captured launch of the library's kernel. */
API cuGraphGetNodes(void *graph, void **nodes, size_t *count) {
    if (nodes) *nodes = graph;
    return *count = 1, 0;
}

API cuGraphNodeGetType(void *node, int *type) { return *type = 0, 0; }
API cuGraphKernelNodeGetParams(void *node, void **parameters) { return *parameters = &captured_function, 0; }
API cuGraphInstantiateWithFlags(void **out, void *graph, uint64_t flags) { NEEDS_CONTEXT; return *out = graph, 0; }
API cuGraphLaunch(void *graph, void *stream) { NEEDS_CONTEXT; return 0; }
