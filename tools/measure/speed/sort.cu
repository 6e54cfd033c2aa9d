// Times Thrust's sort of 2^20 keys beside std::sort, and checks that they agree.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <random>
#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <vector>

struct Best {
    double wall = 1e9, processor = 1e9;

    template <class Work> void time(Work work) {
        auto wall_start = std::chrono::steady_clock::now();
        auto processor_start = std::clock();
        work();
        processor = std::min(processor, double(std::clock() - processor_start) / CLOCKS_PER_SEC);
        wall = std::min(wall, std::chrono::duration<double>(std::chrono::steady_clock::now() - wall_start).count());
    }
};

int main() {
    std::vector<unsigned> keys(1 << 20), sorted(keys.size());
    std::generate(keys.begin(), keys.end(), std::mt19937());
    Best device, host;
    for (int run = 0; run < 4; run++) {
        thrust::device_vector<unsigned> on_device(keys);
        std::vector<unsigned> on_host(keys);
        device.time([&] { thrust::sort(on_device.begin(), on_device.end()); });
        host.time([&] { std::sort(on_host.begin(), on_host.end()); });
        thrust::copy(on_device.begin(), on_device.end(), sorted.begin());
        if (sorted != on_host) return 1;
    }
    std::fprintf(stderr, "seconds: device %f %f, cpu %f %f\n", device.wall, device.processor, host.wall, host.processor);
}
