/* Prints which card the first OpenCL device is. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

#define READ(name, place) clGetDeviceInfo(device, name, sizeof place, &place, NULL)

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    unsigned count, place[4], bus, major, minor;
    unsigned char name[64], uuid[16];
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, &count)) return 99;
    if (READ(CL_DEVICE_NAME, name) || READ(0x106a, uuid) || READ(0x410f, place)) return 99;
    if (READ(0x4008, bus) || READ(0x4000, major) || READ(0x4001, minor)) return 99;
    printf("%u x %s, UUID %x%x, at %x:%x:%x, on bus %x, architecture %u.%u\n", count, name, uuid[0], uuid[1],
           place[0], place[1], place[2], bus, major, minor);
}
