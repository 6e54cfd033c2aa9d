/* A host with NVIDIA cards, for tests. One library serves as libcuda.so.1, libnvidia-ml.so.1 and an
 * OpenCL driver. It runs no kernel, rejects the calls that a real driver would, and takes its
 * figures from nothing of tightfit's. It is of the CUDA 11 era, and has no pools.
 *
 *   MOCK_CARD          a folder, in which each process keeps what it holds
 *   MOCK_CARDS         how many cards there are; 4 unless set
 *   MOCK_LARGE         1 for cards of 80 GiB and architecture 9.0, in place of 8 GiB and 8.9
 *   MOCK_DESKTOP       the MiB that a graphics process holds on each card
 *   MOCK_STACK_COPIES  how often the driver keeps each frame
 *   MOCK_HIDDEN        the MiB added to an allocation of any multiple of 1000 MiB
 *   MOCK_INIT_ERROR    what cuInit returns
 *   MOCK_NO_VMM        1 for cards with no virtual memory
 *   MOCK_OPENCL_WORKER 1 for an OpenCL driver that takes 20 GiB through CUDA, from a thread
 */
#include "mock/cards.h"
#include "mock/cuda.h"
#include "mock/kernels.h"
#include "mock/lookup.h"
#include "mock/nvml.h"
#include "mock/opencl.h"
