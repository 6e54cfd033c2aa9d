"""Calls each of PyTorch's operators that takes a number, and fails if tightfit's kernels break one.

Some put that number on the device in a form that PyTorch cannot hand to Python. A new release may add more.
"""

import sys
import warnings
from typing import Any

import torch

# These crash PyTorch itself when they are given arguments of the wrong shape.
LEFT_OUT = ("cudnn", "miopen", "mkldnn", "thnn", "range", "sparse", "quantized", "nested", "fused", "assert")
SAMPLES = [
    (torch.float32, 2, (4,)),
    (torch.float16, 2.5, (4,)),
    (torch.int64, 2, (4,)),
    (torch.int32, 2.5, (4,)),
    (torch.float32, 2.5, (4, 4)),
    (torch.float32, 1, ()),
]


def value(argument: Any, dtype: Any, number: float, shape: tuple[int, ...]) -> Any:
    kind, name = str(argument.type), argument.name
    if "number" in kind:
        return [number] if "List" in kind else number
    if name == "device" or argument.has_default_value():
        return torch.device("cuda") if name == "device" else argument.default_value
    dtype = torch.bool if name in ("mask", "condition") else torch.int64 if name.startswith("ind") else dtype
    tensor = torch.zeros(shape, dtype=dtype, device="cuda")
    return {"Tensor": tensor, "List[Tensor]": [tensor], "int": 0, "bool": False, "float": 1.0, "List[int]": [4]}.get(kind)


warnings.simplefilter("ignore")
ran, broken = set(), set()
for name in sorted(torch._C._dispatch_get_all_op_names()):
    packet, _, overload = name.partition(".")
    if not name.startswith("aten::") or any(word in packet for word in LEFT_OUT):
        continue
    arguments = torch._C._get_schema(packet, overload).arguments
    for sample in SAMPLES if any("number" in str(it.type) for it in arguments) else []:
        operator = getattr(getattr(torch.ops.aten, packet.removeprefix("aten::")), overload or "default")
        args = [value(it, *sample) for it in arguments if not it.kwarg_only]
        try:
            operator(*args, **{it.name: value(it, *sample) for it in arguments if it.kwarg_only})
            ran.add(name)
        except Exception as error:  # noqa: BLE001
            # Most errors only say that the sample does not suit the operator.
            if "pybind_utils" in str(error):
                broken.add(name)
if broken or len(ran) < 300:
    sys.exit(f"{len(ran)} operators ran, and these are broken: {sorted(broken)}")
print(f"{len(ran)} operators ran, and none is broken")
