// The deep kernel is launched only by the device.
__global__ void deep(int *data) {
    volatile int frame[4096];
    for (int at = 0; at < *data; at++) frame[at] = at;
    *data = frame[threadIdx.x];
}

__global__ void parent(int *data) { deep<<<1, 1>>>(data); }

int main() { parent<<<1, 1>>>(nullptr); }
