"""Stands in for a prover in the guide: it takes GPU memory, and computes nothing.

usage: prover.py N      a trace of 2^N rows of 1 KiB, and a commitment of three times that
"""

import ctypes
import sys

cuda = ctypes.CDLL("libcudart.so.12")


def take(size: int) -> None:
    if cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(size)):
        sys.exit("prover: out of memory")


trace = 1024 << int(sys.argv[1])
take(trace)
take(3 * trace)
