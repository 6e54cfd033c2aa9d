// Clusters made-up points with CLUEstering's own alpaka code, which has CMSSW's allocators.
#include <alpaka/alpaka.hpp>

// Without its caching allocator, CLUEstering passes a device that its own alpaka no longer takes.
namespace alpaka {
template <typename Element, typename Index, typename Extent>
auto allocMappedBuf(DevCpu const &host, DevCudaRt const &, Extent const &extent) {
    return allocMappedBuf<PltfCudaRt, Element, Index>(host, extent);
}
}

#include <CLUEstering/alpaka/CLUE/Run.h>

#include <cstdio>

int main() {
    using namespace alpaka_cuda_async;
    constexpr int side = 316, points_per_tile = 10, block_size = 256;
    constexpr float density_radius = 1.5f, seed_density = 2, outlier_radius = 3;

    std::vector<std::vector<float>> coordinates;
    for (int point = 0; point < side * side; point++) {
        coordinates.push_back({float(point % side), float(point / side)});
    }
    const std::vector<float> weights(coordinates.size(), 1);
    Queue queue(alpaka::getDevByIdx<Acc1D>(0));
    auto clusters = run<2, FlatKernel>(density_radius, seed_density, outlier_radius, points_per_tile,
                                       coordinates, weights, FlatKernel(0.5f), queue, block_size);
    std::printf("clustered %zu points\n", clusters[0].size());
}
