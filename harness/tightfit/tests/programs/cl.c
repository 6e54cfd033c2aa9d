/* An OpenCL program that does what its arguments say, and prints each step with its result code.
 *
 *   cl [STEP]...      sizes are in MiB; objects are numbered from 0 as they are made
 *
 *   buffer=SIZE  sub=N,OFFSET,SIZE  image=WIDTH,HEIGHT  svm=SIZE  svm-free
 *   write=N  read=N  fill=N  map=N  copy=N,M  rect=N  migrate=N  paint=N  retain=N  release=N
 *   take=SIZE         a buffer, and a write to it
 *   share=PERCENT     the same, sized from the device's memory
 *   launch=N,M        a kernel that sets M[0] = N[0] + 1; private=BYTES and local=BYTES first shape it
 *   device=N  close   move to a device's context; release the current one
 *   info  size=N  say=TEXT  sleep=MS  wait  abort  close-files
 *   try               go on after a refusal, in place of exiting with 1
 */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static cl_device_id devices[16];
static cl_uint device_count, current;
static cl_context contexts[16];
static cl_command_queue queues[16];
static cl_mem objects[4096];
static int object_count;
static size_t private_bytes = 4, local_bytes = 4;
static void *shared;

static cl_int open_device(void) {
    cl_int error = 0;
    if (!contexts[current]) contexts[current] = clCreateContext(NULL, 1, &devices[current], NULL, NULL, &error);
    if (!error && !queues[current]) queues[current] = clCreateCommandQueue(contexts[current], devices[current], 0, &error);
    return error;
}

static cl_int write_word(cl_mem buffer) {
    static const int word = 41;
    return clEnqueueWriteBuffer(queues[current], buffer, CL_TRUE, 0, sizeof word, &word, 0, NULL, NULL);
}

static cl_int take(size_t size) {
    cl_int error;
    objects[object_count++] = clCreateBuffer(contexts[current], CL_MEM_READ_WRITE, size, NULL, &error);
    return error ? error : write_word(objects[object_count - 1]);
}

static cl_int launch(cl_mem from, cl_mem to) {
    char text[512];
    const char *source = text;
    size_t one = 1;
    cl_int error;
    snprintf(text, sizeof text,
             "kernel void add(global int *from, global int *to, local int *scratch) {"
             " volatile char frame[%zu]; frame[from[0] & 3] = 1; to[0] = from[0] + frame[from[0] & 3]; }",
             private_bytes);
    cl_program program = clCreateProgramWithSource(contexts[current], 1, &source, NULL, &error);
    if (error || (error = clBuildProgram(program, 0, NULL, "-cl-nv-verbose", NULL, NULL))) return error;
    cl_kernel kernel = clCreateKernel(program, "add", &error);
    if (error) return error;
    clSetKernelArg(kernel, 0, sizeof from, &from);
    clSetKernelArg(kernel, 1, sizeof to, &to);
    clSetKernelArg(kernel, 2, local_bytes, NULL);
    error = clEnqueueNDRangeKernel(queues[current], kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
    clFinish(queues[current]);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    return error;
}

static cl_ulong number(cl_device_id device, cl_device_info name) {
    cl_ulong value = 0;
    clGetDeviceInfo(device, name, sizeof value, &value, NULL);
    return value;
}

static void describe(cl_platform_id platform) {
    char text[256];
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof text, text, NULL);
    printf("platform %s\n", text);
    for (cl_uint i = 0; i < device_count; i++) {
        cl_device_id device = devices[i];
        clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, NULL);
        printf("device %s type %lu vendor %#lx memory %lu largest %lu units %lu arch %lu.%lu bus %lu\n", text,
               number(device, CL_DEVICE_TYPE), number(device, CL_DEVICE_VENDOR_ID),
               number(device, CL_DEVICE_GLOBAL_MEM_SIZE), number(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
               number(device, CL_DEVICE_MAX_COMPUTE_UNITS), number(device, 0x4000), number(device, 0x4001),
               number(device, 0x4008));
    }
}

#define IS(name) (length == strlen(name) && !strncmp(step, name, length))

static cl_int use_device(const char *step, size_t length, size_t a, size_t b, size_t c) {
    cl_int error = open_device(), word = 0;
    cl_context context = contexts[current];
    cl_command_queue queue = queues[current];
    size_t origin[3] = {0, 0, 0}, pixel[3] = {1, 1, 1}, size = 0;
    if (error) return error;
    if (IS("take")) return take(a * MIB);
    if (IS("share")) return take(number(devices[current], CL_DEVICE_GLOBAL_MEM_SIZE) / 100 * a);
    if (IS("write")) return write_word(objects[a]);
    if (IS("fill")) return clEnqueueFillBuffer(queue, objects[a], &word, 4, 0, 4, 0, NULL, NULL);
    if (IS("copy")) return clEnqueueCopyBuffer(queue, objects[a], objects[b], 0, 0, 4, 0, NULL, NULL);
    if (IS("rect")) return clEnqueueReadBufferRect(queue, objects[a], CL_TRUE, origin, origin, pixel, 0, 0, 0, 0, &word, 0, NULL, NULL);
    if (IS("migrate")) return clEnqueueMigrateMemObjects(queue, 1, &objects[a], 0, 0, NULL, NULL);
    if (IS("paint")) return clEnqueueFillImage(queue, objects[a], (float[4]){0}, origin, pixel, 0, NULL, NULL);
    if (IS("launch")) return launch(objects[a], objects[b]);
    if (IS("retain")) return clRetainMemObject(objects[a]);
    if (IS("release")) return clFinish(queue), clReleaseMemObject(objects[a]);
    if (IS("svm")) return (shared = clSVMAlloc(context, CL_MEM_READ_WRITE, a * MIB, 0)) ? 0 : -4;
    if (IS("svm-free")) return clSVMFree(context, shared), 0;
    if (IS("buffer")) {
        objects[object_count++] = clCreateBuffer(context, CL_MEM_READ_WRITE, a * MIB, NULL, &error);
    } else if (IS("sub")) {
        cl_buffer_region region = {b * MIB, c * MIB};
        objects[object_count++] = clCreateSubBuffer(objects[a], 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    } else if (IS("image")) {
        cl_image_format format = {CL_RGBA, CL_FLOAT};
        cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = a, .image_height = b};
        objects[object_count++] = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, &error);
    } else if (IS("read")) {
        error = clEnqueueReadBuffer(queue, objects[a], CL_TRUE, 0, 4, &word, 0, NULL, NULL);
        if (!error) printf("word %d\n", word);
    } else if (IS("map")) {
        int *mapped = clEnqueueMapBuffer(queue, objects[a], CL_TRUE, CL_MAP_WRITE, 0, 4, 0, NULL, NULL, &error);
        if (!error) *mapped = 7, error = clEnqueueUnmapMemObject(queue, objects[a], mapped, 0, NULL, NULL);
    } else if (IS("size")) {
        error = clGetMemObjectInfo(objects[a], CL_MEM_SIZE, sizeof size, &size, NULL);
        printf("size %zu\n", size);
    } else if (IS("close")) {
        clReleaseCommandQueue(queue), clReleaseContext(context);
        queues[current] = NULL, contexts[current] = NULL;
    } else {
        fprintf(stderr, "cl: unknown step %s\n", step);
        exit(3);
    }
    return error;
}

int main(int count, char **steps) {
    cl_platform_id platform;
    int forgiving = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 16, devices, &device_count)) {
        return fprintf(stderr, "cl: no device\n"), 3;
    }
    for (int i = 1; i < count; i++) {
        const char *step = steps[i];
        size_t length = strcspn(step, "="), a = 0, b = 0, c = 0;
        sscanf(step + length, "=%zu,%zu,%zu", &a, &b, &c);
        if (IS("try")) forgiving = 1;
        else if (IS("info")) describe(platform);
        else if (IS("device")) current = a;
        else if (IS("private")) private_bytes = a;
        else if (IS("local")) local_bytes = a;
        else if (IS("say")) puts(step + length + 1);
        else if (IS("sleep")) usleep(a * 1000);
        else if (IS("wait")) pause();
        else if (IS("abort")) abort();
        else if (IS("close-files")) for (int file = 3; file < 1024; file++) close(file);
        else {
            cl_int error = use_device(step, length, a, b, c);
            printf("%s %d\n", step, error);
            if (error && !forgiving) return 1;
        }
    }
    return 0;
}
