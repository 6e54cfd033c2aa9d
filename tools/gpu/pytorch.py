"""A little of each part of PyTorch that chooses its own kernels. One that fails does not stop the rest."""

import os
import sys
import tempfile
import traceback

import torch


def random(*shape: int) -> torch.Tensor:
    return torch.rand(*shape, device="cuda", dtype=torch.bfloat16)


def product() -> None:
    torch.mm(random(4096, 4096), random(4096, 4096))


def convolution() -> None:
    torch.nn.functional.conv2d(random(8, 64, 128, 128), random(64, 64, 3, 3))


def attention() -> None:
    query = random(2, 8, 1024, 64)
    torch.nn.functional.scaled_dot_product_attention(query, query, query)


def captured_graph() -> None:
    numbers, graph = random(1 << 20), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        numbers.sin_()
    graph.replay()


def one_rank() -> None:
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", f"file://{folder}/store", world_size=1, rank=0)
        try:
            torch.distributed.all_reduce(random(1 << 20))
        finally:
            torch.distributed.destroy_process_group()


def out_of_memory() -> None:
    try:
        torch.empty(torch.cuda.get_device_properties(0).total_memory, device="cuda", dtype=torch.uint8)
    except torch.cuda.OutOfMemoryError:
        return
    raise AssertionError("it was given the whole card")


def main() -> int:
    # Before CUDA starts, PyTorch counts the cards through NVML.
    failed = torch.cuda.device_count() != 1
    print(f"PyTorch {torch.__version__} counts {torch.cuda.device_count()} cards")
    for part in (product, convolution, attention, captured_graph, one_rank, out_of_memory):
        try:
            part()
            torch.cuda.synchronize()
            free, total = torch.cuda.mem_get_info()
            outside = (total - free - torch.cuda.memory_reserved()) >> 10
            print(f"{part.__name__} passed, and {outside} KiB is in use outside the allocator", flush=True)
        except (AssertionError, RuntimeError, ValueError):
            traceback.print_exc()
            failed = True
    return int(failed)


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    # PyTorch's own exit waits for ever on an NCCL that has failed.
    os._exit(status)
