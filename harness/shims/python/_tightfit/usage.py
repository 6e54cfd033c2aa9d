"""What PyTorch's memory is used for at its peak, and a snapshot for its own viewer."""

from __future__ import annotations

import atexit
import os
import pickle
import weakref
from collections.abc import Iterable
from typing import Any

import torch

from . import driver

# Names the file, less the process's id, if the user asked for a snapshot.
SNAPSHOT = os.environ.get("TIGHTFIT_TORCH_SNAPSHOT")
MOST_EVENTS = 200_000

# A tensor of less than one part in this many is not worth a look at the allocator.
PART = 200


class Meter:
    def __init__(self) -> None:
        # A weak reference to a parameter itself would stop `swap_tensors`.
        self.modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.takings, self.worth_a_look = 0, 0
        self.highest: dict[int, tuple[int, int]] = {}
        self.parts: dict[int, dict[str, int]] = {}
        # PyTorch keeps this figure too, but the program may reset that.
        self.most_used: dict[int, int] = {}
        hooks = torch.nn.modules.module
        hooks.register_module_parameter_registration_hook(lambda it, *_: self.modules.__setitem__(id(it), it))
        hooks.register_module_buffer_registration_hook(lambda it, *_: self.modules.__setitem__(id(it), it))
        collect(torch.nn.Module, "__setstate__", self.modules)
        collect(torch.optim.Optimizer, "add_param_group", self.optimizers)

    def start(self) -> None:
        torch._C._cuda_attach_out_of_memory_observer(self.ran_out)
        atexit.register(self.at_exit)
        if SNAPSHOT:
            torch.cuda.memory._record_memory_history(stacks="python", max_entries=MOST_EVENTS)
            atexit.register(write_snapshot)

    def after(self, result: Any) -> None:
        is_large = isinstance(result, torch.Tensor) and result.numel() * result.element_size() > self.worth_a_look
        if not is_large and driver.takings.value == self.takings:
            return
        self.takings = driver.takings.value
        for device in range(torch._C._cuda_getDeviceCount()):
            reserved, allocated = self.figures(device)
            most_reserved, most_allocated = self.highest.get(device, (0, 0))
            if (reserved, allocated) > (most_reserved, most_allocated + most_reserved // PART):
                self.highest[device] = reserved, allocated
                self.worth_a_look = max(self.worth_a_look, reserved // PART)
                self.report(device, reserved, allocated)

    def ran_out(self, device: int, *_: int) -> None:
        self.report(device, *self.figures(device))
        if SNAPSHOT:
            write_snapshot()

    def at_exit(self) -> None:
        if not torch.cuda._is_in_bad_fork():
            for device in self.parts:
                self.figures(device)
                self.note(device)

    def figures(self, device: int) -> tuple[int, int]:
        """What is reserved and allocated now."""
        stats = torch._C._cuda_memoryStats(device)
        allocated = stats["allocated_bytes"]["all"]
        self.most_used[device] = max(self.most_used.get(device, 0), allocated["peak"])
        return stats["reserved_bytes"]["all"]["current"], allocated["current"]

    def report(self, device: int, reserved: int, allocated: int) -> None:
        modules, optimizers = list(self.modules.values()), list(self.optimizers.values())
        # A module that is still being unpickled has no tables yet.
        tables = [vars(it).get(table, {}) for it in modules for table in ("_parameters", "_buffers")]
        weights = [it for table in tables for it in list(table.values()) if it is not None]
        weights += [it for optimizer in optimizers for group in optimizer.param_groups for it in group["params"]]
        gradients = [it.grad for it in weights if it.is_leaf]
        states = [it for optimizer in optimizers for it in list(optimizer.state.values()) if isinstance(it, dict)]
        seen: set[int] = set()
        parts = {
            "weights": size_of(weights, device, seen),
            "gradients": size_of(gradients, device, seen),
            "optimizer state": size_of((it for state in states for it in list(state.values())), device, seen),
        }
        parts["activations"] = max(allocated - sum(parts.values()), 0)
        parts["idle cache"] = reserved - allocated
        self.parts[device] = parts
        self.note(device)

    def note(self, device: int) -> None:
        driver.note_use("PyTorch", device, self.parts[device], self.most_used[device], is_reservation=False)


def collect(owner: Any, method: str, found: weakref.WeakValueDictionary[int, Any]) -> None:
    original = getattr(owner, method)

    def collecting(self: Any, *args: Any, **kwargs: Any) -> Any:
        found[id(self)] = self
        return original(self, *args, **kwargs)

    setattr(owner, method, collecting)


def size_of(values: Iterable[Any], device: int, seen: set[int]) -> int:
    size = 0
    for value in values:
        # A sharded tensor keeps this process's part in another.
        tensor = getattr(value, "_local_tensor", value)
        if not isinstance(tensor, torch.Tensor) or not tensor.is_cuda or tensor.device.index != device:
            continue
        try:
            address = tensor.data_ptr()
        except RuntimeError:
            # It is sparse, or the compiler's, and has no plain storage.
            continue
        if address != 0 and address not in seen:
            seen.add(address)
            size += tensor.numel() * tensor.element_size()
    return size


def write_snapshot() -> None:
    snapshot = torch.cuda.memory._snapshot()
    blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    for entry in [*blocks, *(event for trace in snapshot["device_traces"] for event in trace)]:
        entry["frames"] = [it for it in entry.get("frames", []) if "/_tightfit/" not in it["filename"]]
    with open(f"{SNAPSHOT}{os.getpid()}", "wb") as file:
        pickle.dump(snapshot, file)
