"""Prints the most memory that each of some calls of NVIDIA's libraries takes beyond its inputs.

Run it on a card, and dry as that card: the difference is the error of tightfit's workspaces.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def attention(heads: int, length: int) -> Callable[[], Any]:
    shapes = [(4, count, length, 128) for count in (16, heads, heads)]
    tensors = [torch.randn(it, device="cuda", dtype=torch.bfloat16, requires_grad=True) for it in shapes]

    def work() -> None:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            result = torch.nn.functional.scaled_dot_product_attention(*tensors, is_causal=True, enable_gqa=heads < 16)
        result.sum().backward()

    return work


def recurrent(kind: Any, is_training: bool, **options: Any) -> Callable[[], Any]:
    layers, steps = kind(256, 512, 2, **options).cuda().train(is_training), torch.randn(256, 64, 256, device="cuda")

    def work() -> None:
        with torch.set_grad_enabled(is_training):
            result = layers(steps)[0]
        if is_training:
            result.sum().backward()

    return work


def applied(function: Callable[[Any], Any], *shape: int, dtype: Any = torch.float32) -> Callable[[], Any]:
    data = torch.randn(shape, device="cuda", dtype=dtype)
    return lambda: function(data)


CASES: dict[str, Callable[[], Callable[[], Any]]] = {
    "attention": lambda: attention(16, 2048),
    "attention, grouped": lambda: attention(4, 2048),
    "LSTM": lambda: recurrent(torch.nn.LSTM, True),
    "LSTM, inference": lambda: recurrent(torch.nn.LSTM, False),
    "LSTM, projected": lambda: recurrent(torch.nn.LSTM, True, proj_size=128, dropout=0.1),
    "GRU, both ways": lambda: recurrent(torch.nn.GRU, True, bidirectional=True),
    "RNN, no bias": lambda: recurrent(torch.nn.RNN, True, bias=False),
    "FFT": lambda: applied(torch.fft.fft2, 4096, 4096, dtype=torch.complex64),
    "FFT, real": lambda: applied(torch.fft.rfftn, 240, 240, 240),
    "FFT, prime": lambda: applied(torch.fft.fft, 64, 65537, dtype=torch.complex64),
    "LU": lambda: applied(torch.linalg.lu_factor_ex, 4096, 4096),
    "Cholesky": lambda: applied(torch.linalg.cholesky_ex, 4096, 4096),
    "QR": lambda: applied(torch.linalg.qr, 8192, 1024),
    "eigenvalues": lambda: applied(torch.linalg.eigh, 2048, 2048),
    "eigenvalues, batch": lambda: applied(torch.linalg.eigh, 1000, 16, 16),
    "SVD": lambda: applied(torch.linalg.svd, 2048, 1024),
}

failed = False
for name, prepare in CASES.items():
    try:
        work = prepare()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        print(f"{name}: {(torch.cuda.max_memory_allocated() - before) >> 10} KiB")
    except RuntimeError as error:
        print(f"{name}: failed: {str(error).splitlines()[0]}")
        failed = True
sys.exit(failed)
