"""Puts a kernel of ours in front of each of PyTorch's own CUDA kernels.

A dispatch mode would be simpler, but PyTorch takes other paths under one, and does not compile. The
key `BackendSelect` is lower than all that, is on in every thread, and is free for most operators.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

import torch

from . import collectives, driver, usage
from .operator import Call, Operator
from .shadow import Shadow

# These launch nothing.
LEFT_ALONE = ("aten::set_", "aten::resize_", "aten::record_stream", "aten::is_set_to")

# The kernels last as long as this does.
libraries: list[Any] = []


def attach(_: Any) -> None:
    if torch.version.cuda:
        meter = usage.Meter()
        torch.cuda._lazy_call(lambda: start(meter))
        driver.note_a_fatal_shortage("PyTorch")


def start(meter: usage.Meter) -> None:
    """Called as PyTorch starts CUDA, so that a program on the CPU pays nothing."""
    try:
        shadow = Shadow(*driver.attach())
        meter.start()
        register("aten", operators(), shadow.run, meter)
        if torch.distributed.is_available():
            register("c10d", collectives.OPERATORS, collectives.Collectives(shadow.copies).run, meter)
    except Exception as error:  # noqa: BLE001
        driver.note("unattached", f"PyTorch {torch.__version__} is not as tightfit expects ({error!r})")


def register(namespace: str, names: Iterable[str], run: Callable[[Call], Any], meter: usage.Meter) -> None:
    libraries.append(torch.library.Library(namespace, "IMPL"))
    for name in names:
        kernel = kernel_for(Operator(name), run, meter)
        hide_from_the_compiler(kernel.__code__)
        libraries[-1].impl(name.partition("::")[2], kernel, "BackendSelect")


def operators() -> list[str]:
    """Those with a CUDA kernel. The others are made of these."""
    registered = torch._C._dispatch_get_registrations_for_dispatch_key
    names = set(registered("CUDA")) - set(registered("BackendSelect"))
    names = {it for it in names if it.startswith("aten::") and not it.startswith(LEFT_ALONE)}
    return ["aten::copy_", *(name for name in sorted(names) if not is_view(name))]


def is_view(name: str) -> bool:
    packet, _, overload = name.partition(".")
    results = torch._C._get_schema(packet, overload).returns
    return any(it.alias_info is not None and not it.alias_info.is_write for it in results)


def kernel_for(operator: Operator, run: Callable[[Call], Any], meter: usage.Meter) -> Callable[..., Any]:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        call: Call | None = None
        compiler = torch._C._dynamo.eval_frame.set_eval_frame(None)
        try:
            with torch._C.DisableTorchFunction():
                call = operator.bind(args, kwargs)
                if not call.is_on_the_card:
                    return call.run()
                driver.account(1)
                try:
                    result = run(call.with_number_on_the_card())
                finally:
                    driver.account(-1)
                meter.after(result)
                return result
        except Exception as error:  # noqa: BLE001
            # A program that catches the error must not find its tensors kept alive by our local variables.
            args, kwargs, call = (), {}, None
            raise error.with_traceback(None) from error.__cause__
        finally:
            torch._C._dynamo.eval_frame.set_eval_frame(compiler)

    return kernel


def hide_from_the_compiler(code: CodeType) -> None:
    """`torch.compile` would take our kernel for part of the function that it was given."""
    evaluator = torch._C._dynamo.eval_frame
    if hasattr(evaluator, "skip_code"):
        evaluator.skip_code(code)
    else:
        skip = evaluator._FrameAction.SKIP
        evaluator.set_code_exec_strategy(code, evaluator._FrameExecStrategy(skip, skip))
