"""Prints the device memory that the first and the second handle of each of NVIDIA's libraries take."""

import subprocess
import sys
from ctypes import CDLL, byref, c_size_t, c_void_p
from ctypes.util import find_library
from pathlib import Path

LIBRARIES = ("cublas", "cublasLt", "cudnn")


def find(name: str) -> str | None:
    """Among Python's packages, where PyTorch has its own, or else where the loader looks."""
    packaged = (file for folder in sys.path for file in Path(folder).glob(f"nvidia/*/lib/lib{name}.so.*"))
    return next(map(str, packaged), None) or find_library(name)


def check(call: str, code: int) -> None:
    if code:
        sys.exit(f"{call} failed with {code}")


def measure(name: str, path: str) -> None:
    driver, context = CDLL("libcuda.so.1"), c_void_p()
    check("cuInit", driver.cuInit(0))
    check("cuDevicePrimaryCtxRetain", driver.cuDevicePrimaryCtxRetain(byref(context), 0))
    check("cuCtxSetCurrent", driver.cuCtxSetCurrent(context))

    def free() -> int:
        size = c_size_t()
        check("cuMemGetInfo", driver.cuMemGetInfo_v2(byref(size), byref(c_size_t())))
        return size.value >> 10

    sizes = [free()]
    create = CDLL(path)[f"{name}Create"]
    for _ in range(2):
        check(f"{name}Create", create(byref(c_void_p())))
        sizes.append(free())
    print(f"{path}: the first handle takes {sizes[0] - sizes[1]} KiB, the second {sizes[1] - sizes[2]} KiB")


def main() -> int:
    failed = False
    for name in LIBRARIES:
        if path := find(name):
            # A process each, since they load one another.
            failed |= subprocess.run([sys.executable, __file__, name, path], check=False).returncode != 0
        else:
            print(f"skipped: lib{name} is not installed", flush=True)
    return int(failed)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(sys.argv[1], sys.argv[2])
    else:
        sys.exit(main())
