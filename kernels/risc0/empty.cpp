// Compiled in place of the CPU kernels: see gpu-only-c++.
