/* Builds and runs one OpenCL kernel: cl_limits SOURCE WHAT AMOUNT. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#define IS(what) (!strcmp(words[2], what))

static cl_int error;

static void *made(void *object) {
    if (error) exit(1);
    return object;
}

int main(int count, char **words) {
    size_t amount = atol(words[3]), group = IS("group") ? amount : 1;
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    cl_context context = made(clCreateContext(NULL, 1, &device, NULL, NULL, &error));
    cl_command_queue queue = made(clCreateCommandQueue(context, device, 0, &error));
    if (IS("width") || IS("depth")) {
        cl_image_format format = {CL_RGBA, CL_FLOAT};
        cl_image_desc flat = {CL_MEM_OBJECT_IMAGE2D, amount, 2}, solid = {CL_MEM_OBJECT_IMAGE3D, 2, 2, amount};
        made(clCreateImage(context, 0, &format, IS("width") ? &flat : &solid, NULL, &error));
    }
    if (IS("query")) {
        char answer[256];
        if (clGetDeviceInfo(device, amount, sizeof answer, answer, NULL)) return 1;
    }
    cl_program program = made(clCreateProgramWithSource(context, 1, (const char **)&words[1], NULL, &error));
    if (clBuildProgram(program, 0, NULL, IS("2.0") ? "-cl-std=CL2.0" : "-I . -D SIZE=32768", NULL, NULL)) return 1;
    cl_kernel kernel = made(clCreateKernel(program, "k", &error));
    cl_event gate = made(clCreateUserEvent(context, &error));
    for (size_t pass = 0; pass < (IS("waiting") || IS("passes") ? amount : 1); pass++) {
        cl_mem buffer = made(clCreateBuffer(context, 0, IS("bytes") ? amount : 512 << 20, NULL, &error));
        clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
        if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &group, &group, IS("waiting"), IS("waiting") ? &gate : NULL, NULL)) return 1;
        clReleaseMemObject(buffer);
    }
    clSetUserEventStatus(gate, CL_COMPLETE);
    return clFinish(queue) != 0;
}
