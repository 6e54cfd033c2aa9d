/* The null, short-buffer and invalid cases of the calls that the shim answers itself, with the
 * results that the OpenCL specification gives them. Prints each that differs. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static int failures;

#define SAME(got, wanted) \
    if ((long)(got) != (long)(wanted)) failures++, printf("line %d: %s is not %s\n", __LINE__, #got, #wanted)
#define MAKING(call, wanted) \
    error = 1; \
    SAME((call) != NULL, (wanted) == CL_SUCCESS); \
    SAME(error, wanted)

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_uint count = 9;
    cl_int error;
    size_t size = 0;
    char text[64], host[4096];
    clGetPlatformIDs(1, &platform, NULL);

    SAME(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 0, NULL, &count), CL_DEVICE_NOT_FOUND);
    SAME(clGetDeviceIDs(platform, 0, 0, NULL, &count), CL_INVALID_DEVICE_TYPE);
    SAME(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 0, &device, NULL), CL_INVALID_VALUE);
    SAME(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, NULL, NULL), CL_INVALID_VALUE);
    SAME(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, &count), CL_SUCCESS);
    SAME(count, 1);

    errno = EDOM;
    SAME(clGetDeviceInfo(device, CL_DEVICE_NAME, 0, NULL, &size), CL_SUCCESS);
    SAME(errno, EDOM);
    SAME(size, sizeof "Tesla T4");
    memset(text, 'x', sizeof text);
    SAME(clGetDeviceInfo(device, CL_DEVICE_NAME, size - 1, text, NULL), CL_INVALID_VALUE);
    SAME(text[size - 1], 'x');
    SAME(clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, 4, text, NULL), CL_INVALID_VALUE);
    SAME(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, 0, NULL, &size), CL_SUCCESS);
    SAME(size, sizeof(cl_uint));
    SAME(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, 0, NULL, &size), CL_SUCCESS);
    SAME(size % sizeof(cl_name_version), 0);
    SAME(clGetPlatformInfo(platform, CL_PLATFORM_NAME, 3, text, NULL), CL_INVALID_VALUE);
    SAME(clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR"), NULL);

    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    MAKING(clCreateContextFromType(properties, CL_DEVICE_TYPE_CPU, NULL, NULL, &error), CL_DEVICE_NOT_FOUND);
    MAKING(clCreateContext(properties, 0, NULL, NULL, NULL, &error), CL_INVALID_VALUE);
    cl_context context = clCreateContextFromType(properties, CL_DEVICE_TYPE_GPU, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

    MAKING(clCreateBuffer(context, 0, 0, NULL, &error), CL_INVALID_BUFFER_SIZE);
    MAKING(clCreateBuffer(context, 0, 8, host, &error), CL_INVALID_HOST_PTR);
    MAKING(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 8, NULL, &error), CL_INVALID_HOST_PTR);
    MAKING(clCreateBuffer(context, CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 8, host, &error), CL_INVALID_VALUE);
    MAKING(clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 8, NULL, &error), CL_INVALID_VALUE);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof host, host, NULL);
    SAME(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, sizeof host, 1, text, 0, NULL, NULL), CL_INVALID_VALUE);
    SAME(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 1024, 8, 0, NULL, NULL, NULL), host + 1024);

    cl_buffer_region past = {4096, 128}, empty = {0, 0}, crooked = {1, 128}, part = {1024, 512};
    MAKING(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &past, &error), CL_INVALID_VALUE);
    MAKING(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &empty, &error), CL_INVALID_BUFFER_SIZE);
    MAKING(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &crooked, &error), CL_MISALIGNED_SUB_BUFFER_OFFSET);
    MAKING(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, NULL, &error), CL_INVALID_VALUE);
    cl_mem sub = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL);
    SAME(clGetMemObjectInfo(sub, CL_MEM_OFFSET, sizeof size, &size, NULL), CL_SUCCESS);
    SAME(size, 1024);

    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE3D, .image_width = 30, .image_height = 20, .image_depth = 10};
    MAKING(clCreateImage(context, 0, &format, NULL, NULL, &error), CL_INVALID_IMAGE_DESCRIPTOR);
    MAKING(clCreateImage(context, 0, NULL, &shape, NULL, &error), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, NULL);
    SAME(clGetImageInfo(image, CL_IMAGE_DEPTH, sizeof size, &size, NULL), CL_SUCCESS);
    SAME(size, 10);
    size_t corner[3] = {29, 19, 9}, pixel[3] = {1, 1, 1}, row = 0, slice = 0;
    char *last = clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_WRITE, corner, pixel, &row, &slice, 0, NULL, NULL, NULL);
    memset(last, 1, 4);
    SAME(row * 20, slice);
    SAME(clEnqueueUnmapMemObject(queue, image, last, 0, NULL, NULL), CL_SUCCESS);

    /* Together, these would not fit the card. */
    cl_mem (*placed)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV");
    for (int i = 0; i < 20; i++) {
        cl_mem on_host = placed(context, CL_MEM_READ_WRITE, 1, 1 << 30, NULL, NULL);
        SAME(clEnqueueWriteBuffer(queue, on_host, CL_TRUE, 0, 4, text, 0, NULL, NULL), CL_SUCCESS);
    }

    SAME(clSVMAlloc(context, CL_MEM_READ_WRITE, 0, 0), NULL);
    clSVMFree(context, NULL);

    /* A skipped command still waits for its events, and has one of its own. */
    cl_event gate = clCreateUserEvent(context, NULL), done;
    cl_int state;
    SAME(clEnqueueWriteBuffer(queue, sub, CL_FALSE, 0, 4, text, 1, &gate, &done), CL_SUCCESS);
    clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    SAME(state > CL_COMPLETE, 1);
    clSetUserEventStatus(gate, CL_COMPLETE);
    SAME(clWaitForEvents(1, &done), CL_SUCCESS);
    return failures;
}
