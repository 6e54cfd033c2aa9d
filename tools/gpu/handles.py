"""Prints the device memory that NVIDIA's libraries take: for two handles, and for a first use, where code loads."""

import os
import subprocess
import sys
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p
from ctypes.util import find_library
from pathlib import Path

# Each library's function that makes a handle, and the arguments that follow the handle.
CREATORS = {
    "cublas": ("cublasCreate_v2", []),
    "cublasLt": ("cublasLtCreate", []),
    "cudnn": ("cudnnCreate", []),
    "curand": ("curandCreateGenerator", [100]),
}
SIDE = 1024


def find(name: str) -> str | None:
    """Among Python's packages, where PyTorch has its own, or else where the loader looks."""
    packaged = (file for folder in sys.path for file in Path(folder).glob(f"nvidia/*/lib/lib{name}.so.*"))
    return next(map(str, packaged), None) or find_library(name)


def call(library: CDLL, function: str, *arguments: object) -> None:
    if code := library[function](*arguments):
        sys.exit(f"{function} failed with {code}")


def measure(name: str, path: str) -> None:
    driver, context, data, handle = CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p()
    call(driver, "cuInit", 0)
    call(driver, "cuDevicePrimaryCtxRetain", byref(context), 0)
    call(driver, "cuCtxSetCurrent", context)
    call(driver, "cuMemAlloc_v2", byref(data), c_size_t(4 * SIDE * SIDE))

    def free() -> int:
        size = c_size_t()
        call(driver, "cuCtxSynchronize")
        call(driver, "cuMemGetInfo_v2", byref(size), byref(c_size_t()))
        return size.value >> 10

    sizes, library, (creator, arguments) = [free()], CDLL(path), CREATORS[name]
    for _ in range(2):
        call(library, creator, byref(handle), *arguments)
        sizes.append(free())
    setting = os.environ.get("CUBLAS_WORKSPACE_CONFIG", "")
    print(f"{path}{setting}: the first handle takes {sizes[0] - sizes[1]} KiB, the second {sizes[1] - sizes[2]} KiB")
    one = byref(c_float(1))
    if name == "cublas":
        call(library, "cublasSgemm_v2", handle, 0, 0, SIDE, SIDE, SIDE, one, data, SIDE, data, SIDE, one, data, SIDE)
    elif name == "curand":
        call(library, "curandGenerateUniform", handle, data, c_size_t(SIDE))
    else:
        # pytorch.py shows the first use of the others.
        return
    print(f"  its first use takes {sizes[2] - free()} KiB")


def main() -> int:
    failed = False
    cases: list[tuple[str, dict[str, str]]] = [(name, {}) for name in CREATORS]
    cases.append(("cublas", {"CUBLAS_WORKSPACE_CONFIG": ":16:8"}))
    for name, variables in cases:
        if path := find(name):
            # A process each, since they load one another.
            command = [sys.executable, __file__, name, path]
            failed |= subprocess.run(command, env=os.environ | variables, check=False).returncode != 0
        else:
            print(f"skipped: lib{name} is not installed", flush=True)
    return int(failed)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(sys.argv[1], sys.argv[2])
    else:
        sys.exit(main())
