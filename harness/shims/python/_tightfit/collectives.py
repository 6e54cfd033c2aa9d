"""Carries small tensors between the ranks of a process group, since NCCL's kernels are skipped.

Ranks tell each other their parameters' shapes and their buckets so, and stop if those differ. The
values go through the group's own store. Whether they do depends only on sizes, which all ranks share.
"""

from __future__ import annotations

import pickle
from collections import Counter
from functools import reduce
from typing import Any

import torch
import torch.distributed

from .copies import MOST_FLOATS, MOST_INTEGERS, Copies, Copy, Doubt, fills_its_storage
from .operator import Call

OPERATORS = ("c10d::allreduce_", "c10d::broadcast_", "c10d::allgather_", "c10d::_allgather_base_")

# By the numbers of `ReduceOp`.
REDUCTIONS = {0: torch.add, 2: torch.mul, 3: torch.minimum, 4: torch.maximum}


class Collectives:
    def __init__(self, copies: Copies) -> None:
        self.copies = copies
        self.counts: Counter[str] = Counter()

    def run(self, call: Call) -> Any:
        name = call.operator.name
        inputs, outputs = (call.args[1], call.args[0]) if "allgather" in name else (call.args[0], call.args[0])
        if name == "_allgather_base_":
            inputs, outputs = [inputs], [outputs]
        elif name == "allgather_":
            outputs = outputs[0]
        source = inputs[0]
        is_small = source.numel() <= (MOST_FLOATS if source.is_floating_point() else MOST_INTEGERS)
        own = self.copies.find(source)
        result = call.run()
        for tensor in outputs:
            self.copies.forget(tensor)
        if len(inputs) != 1 or not is_small or source.numel() == 0 or torch._C._cuda_isCurrentStreamCapturing():
            return result
        parts = self.exchange(call.argument("process_group"), source, own)
        if name == "broadcast_":
            parts = parts[call.argument("root_rank") :][:1]
        found = combine(call, [it[0] for it in parts]) if parts and all(parts) else []
        for tensor, values in zip(outputs, found):
            if fills_its_storage(tensor):
                doubt = reduce(Doubt.joined, (it[1] for it in parts))
                self.copies.keep_values(tensor, values.reshape(tensor.shape), doubt)
        return result

    def exchange(self, boxed: Any, source: Any, own: Copy | None) -> list[Any]:
        """Each rank's values with their doubt, or None where they are unknown."""
        try:
            group = torch.distributed.ProcessGroup.unbox(boxed)
            store = torch.distributed.distributed_c10d._get_process_group_store(group)
        except (AttributeError, KeyError):
            return []
        # Other backends move real bytes, and a fake one has no other ranks to wait for.
        if "nccl" not in str(torch.distributed.get_backend(group)):
            return []
        self.counts[group.group_name] += 1
        key = f"tightfit/{self.counts[group.group_name]}/"
        store.set(f"{key}{group.rank()}", pickle.dumps(own and (own.viewed_as(source).clone(), own.doubt)))
        return [pickle.loads(store.get(f"{key}{rank}")) for rank in range(group.size())]


def combine(call: Call, parts: list[Any]) -> list[Any]:
    if call.operator.name == "_allgather_base_":
        return [torch.stack(parts)]
    if call.operator.name != "allreduce_":
        return parts
    operation = call.argument("reduce_op")
    function = REDUCTIONS.get(operation.op()) if hasattr(operation, "op") else None
    return [reduce(function, parts)] if function else []
