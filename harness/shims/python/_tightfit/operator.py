"""One of PyTorch's operators, and a call of it that is passed on to the kernel beneath ours."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import torch

Key = torch._C.DispatchKey
BENEATH = torch._C._dispatch_keyset_full_after(Key.BackendSelect)

# These replace their first argument without reading it.
OVERWRITING = ("copy_", "fill_", "zero_", "random_")

# These put their number on the device as a "wrapped" tensor, which PyTorch cannot hand to a kernel
# in Python. So we make an ordinary tensor of it, and call the overload that takes one.
TENSOR_OVERLOADS = {
    f"aten::{name}.{own}{out}": f"aten::{name}.{other}{out}"
    for name, own, other in [
        ("pow", "Scalar", "Tensor_Tensor"),
        ("isin", "Scalar_Tensor", "Tensor_Tensor"),
        ("bucketize", "Scalar", "Tensor"),
        ("searchsorted", "Scalar", "Tensor"),
    ]
    for out in ("", "_out")
}


def tensors_in(values: Any) -> list[Any]:
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found.extend(it for it in value if isinstance(it, torch.Tensor))
    return found


class Operator:
    """Most are never called, so all but the name is looked up late."""

    def __init__(self, full_name: str) -> None:
        self.full_name = full_name
        self.namespace, _, name = full_name.partition("::")
        self.name, _, self.overload = name.partition(".")
        self.kernel_keys: dict[Any, Any] = {}

    @cached_property
    def op(self) -> Any:
        return getattr(getattr(getattr(torch.ops, self.namespace), self.name), self.overload or "default")

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return {it.name: it for it in self.op._schema.arguments}

    @cached_property
    def written(self) -> list[str]:
        marked = [name for name, it in self.arguments.items() if it.alias_info and it.alias_info.is_write]
        # Batch normalisation writes its running figures, and its schemas do not say so.
        return marked + [name for name in self.arguments if name.startswith("running_") and name not in marked]

    @cached_property
    def is_computed(self) -> bool:
        has_a_kernel = torch._C._dispatch_has_kernel_for_dispatch_key(self.full_name, Key.CPU)
        return self.name == "copy_" or has_a_kernel and "running_mean" not in self.arguments

    @cached_property
    def overwritten(self) -> list[str]:
        return [it for it in self.written if self.arguments[it].kwarg_only or self.name in OVERWRITING]

    @cached_property
    def is_random(self) -> bool:
        return "generator" in self.arguments or torch.Tag.nondeterministic_seeded in self.op.tags

    @cached_property
    def needing_tensors(self) -> list[int]:
        """PyTorch hands us a number where C++ had wrapped one as a tensor, but does not always take it back."""
        if torch._C._should_allow_numbers_as_tensors(self.name):
            return []
        return [at for at, it in enumerate(self.arguments.values()) if str(it.type) == "Tensor"]

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        tensors = tensors_in(args)
        for at in self.needing_tensors:
            if at < len(args) and isinstance(args[at], (int, float, complex)):
                kind = torch.result_type(tensors[0], args[at]) if tensors else None
                args = (*args[:at], torch.tensor(args[at], dtype=kind, device="cpu"), *args[at + 1 :])
        return Call(self, args, kwargs, tensors + tensors_in(kwargs.values()))

    def run(self, key: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if key not in self.kernel_keys:
            keys = (key, Key.CompositeExplicitAutogradNonFunctional, Key.CompositeExplicitAutograd)
            has = torch._C._dispatch_has_kernel_for_dispatch_key
            self.kernel_keys[key] = next((it for it in keys if has(self.full_name, it)), None)
        if self.kernel_keys[key] is not None:
            return self.op._op_dk(self.kernel_keys[key], *args, **kwargs)
        # A backend's fallback, or PyTorch's own error for a missing kernel.
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(Key.BackendSelect)):
            return self.op(*args, **kwargs)


class Call:
    def __init__(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Any]) -> None:
        self.operator, self.args, self.kwargs, self.tensors = operator, args, kwargs, tensors
        keys = torch._C._dispatch_tls_local_include_set()
        for tensor in tensors:
            keys = keys | torch._C._dispatch_keys(tensor)
        keys = keys & BENEATH
        self.key = keys.highestPriorityTypeId()
        # The compiler traces with kernels that are written in Python.
        self.is_traced = self.key == Key.PythonDispatcher
        if self.is_traced:
            self.key = (keys - torch._C.DispatchKeySet(Key.PythonDispatcher)).highestPriorityTypeId()
        self.is_on_the_card = self.key == Key.CUDA and not self.is_traced

    def run(self) -> Any:
        if self.is_traced and self.key in self.operator.op.py_kernels:
            return self.operator.op.py_kernels[self.key](*self.args, **self.kwargs)
        return self.operator.run(self.key, self.args, self.kwargs)

    def with_number_on_the_card(self) -> Call:
        name = TENSOR_OVERLOADS.get(self.operator.full_name)
        if name is None:
            return self
        at = 1 if isinstance(self.args[0], torch.Tensor) else 0
        number, other = self.args[at], self.args[1 - at]
        # Converting on the host first rounds as PyTorch does, where `full` would refuse an overflow.
        exact = torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else None, device="cpu")
        value = exact.to(torch.result_type(other, number))
        tensor = torch.full((), value.item(), dtype=value.dtype, device=other.device)
        return Operator(name).bind((*self.args[:at], tensor, *self.args[at + 1 :]), self.kwargs)

    def named(self) -> dict[str, Any]:
        return dict(zip(self.operator.arguments, self.args), **self.kwargs)

    def argument(self, name: str) -> Any:
        declared = self.operator.arguments.get(name)
        return self.named().get(name, declared and declared.default_value)
