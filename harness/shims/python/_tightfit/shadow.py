"""Computes PyTorch's small tensors on the host. `docs/model.md` has the rules.

Every operator still runs on the dry card, so the allocator is asked for just what a real one is.
"""

from __future__ import annotations

from typing import Any

import torch

from . import driver
from .copies import (
    Copies,
    Copy,
    Doubt,
    StorageSet,
    blank,
    fills_its_storage,
    is_small,
    start_of,
)
from .operator import Call, Key, tensors_in

# Their kernels count something, and the host reads that count to size the result.
COUNTING = ("nonzero", "_unique", "_unique2", "unique_consecutive", "unique_dim", "unique_dim_consecutive")
# Their last result is a position: the only one, or the one after the values.
POSITIONS = ("argmax", "argmin", "multinomial")
VALUES_AND_POSITIONS = ("max", "min", "topk", "sort", "kthvalue", "median", "mode")
EQUALITIES = ("eq", "ne", "isin")
# The others' results differ between the devices, and steer nothing.
RANDOM_INTEGERS = ("random_", "randperm")

# How far along a choice falls, by the filler. Special tokens lie at either end of a vocabulary.
PLACES = {0: 0.382, 1: 0.146}
LAST_PLACE = 0.854
# A loop has this many flags at least that each follow a new choice.
FEWEST_STEPS = 4


class Shadow:
    def __init__(self, filler: int, takes_bounds: bool) -> None:
        self.filler, self.takes_bounds = filler, takes_bounds
        self.copies = Copies()
        # Integers that come from choices but are not computed, such as the tokens of a large batch.
        self.unknown_choices = StorageSet()
        self.generator = torch.Generator("cpu").manual_seed(0)
        self.has_a_new_choice, self.steps = False, 0

    def run(self, call: Call) -> Any:
        operator = call.operator
        known = {id(it): self.copies.find(it) for it in call.tensors if it.is_cuda}
        if operator.name == "_local_scalar_dense" or operator.name == "copy_" and not call.args[0].is_cuda:
            source = call.args[0 if operator.name != "copy_" else 1]
            self.read(source, known[id(source)])
        named = call.named() if operator.written else {}
        written = tensors_in(named.get(it) for it in operator.written)
        unread = tensors_in(named.get(it) for it in operator.overwritten)
        inputs = [it for it in call.tensors if it.is_cuda]
        for tensor in unread:
            inputs = without(inputs, tensor)
        doubt = doubt_of([known[id(it)] for it in inputs])
        if operator.name in COUNTING:
            return self.count(call, known, doubt)

        result = call.run()
        for tensor in written:
            if tensor.is_cuda:
                self.copies.forget(tensor)
        for tensor in unread:
            if tensor.is_cuda and fills_its_storage(tensor) and all(it is not tensor for it in inputs):
                self.unknown_choices.discard(tensor)
        outputs = [it for it in written or tensors_in([result]) if it.is_cuda]
        is_worth_it = outputs and (doubt is not None or any(not it.is_floating_point() for it in outputs))
        if is_worth_it and not torch._C._cuda_isCurrentStreamCapturing():
            if doubt is None or not self.compute(call, known, outputs, doubt):
                self.make_up(call, outputs, any(self.holds_choices(it, known[id(it)]) for it in inputs))
            if operator.name == "sum" and call.args[0].dtype == torch.bool:
                self.count_a_mask(call, outputs[0], doubt)
        return result

    def read(self, tensor: Any, copy: Copy | None) -> None:
        """Gives the driver the bytes that the host is about to ask it for."""
        if copy is None or tensor.numel() == 0:
            return
        doubt, is_flag = copy.doubt, tensor.dtype == torch.bool and tensor.numel() == 1
        # Guesses are all true or all false, so the fillers say more about a size that comes from them.
        if doubt.is_guessed and not (is_flag or doubt.is_chosen or doubt.is_counted):
            return
        if doubt.origin:
            driver.note("made_up", doubt.origin)
        if doubt.is_counted:
            driver.note("bounded", doubt.origin)
        if is_flag and doubt.is_chosen and self.has_a_new_choice:
            self.has_a_new_choice, self.steps = False, self.steps + 1
            driver.note("choice", self.steps >= FEWEST_STEPS)
        offset = tensor.storage_offset() * tensor.element_size()
        span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        driver.upload(start_of(tensor) + offset, copy.storage.data_ptr() + offset, span * tensor.element_size())

    def on_host(self, call: Call, copies: dict[int, Copy | None]) -> list[Any]:
        def host_copy(value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return [host_copy(it) for it in value]
            return copy_of(value, copies) if isinstance(value, torch.Tensor) and value.is_cuda else value

        kwargs = {name: host_copy(value) for name, value in call.kwargs.items()}
        if call.operator.is_random:
            kwargs["generator"] = self.generator
        return tensors_in([call.operator.run(Key.CPU, host_copy(call.args), kwargs)])

    def compute(self, call: Call, known: dict[int, Copy | None], outputs: list[Any], doubt: Doubt) -> bool:
        operator = call.operator
        if operator.is_random and (operator.name not in RANDOM_INTEGERS or outputs[0].is_floating_point()):
            return False
        if not operator.is_computed or not all(map(is_small, outputs)):
            return False
        changed = {}
        for tensor in outputs if operator.written else []:
            old = known[id(tensor)]
            if operator.overwritten and fills_its_storage(tensor) and sum(it is tensor for it in call.tensors) == 1:
                changed[id(tensor)] = blank(tensor, doubt)
            elif old is not None and old.size == tensor.untyped_storage().nbytes():
                changed[id(tensor)] = Copy(old.storage.clone(), old.size, old.doubt.joined(doubt))
            else:
                return False
        try:
            results = self.on_host(call, {**known, **changed})
        except Exception:  # noqa: BLE001
            # The CPU lacks the type, or a made-up index is out of range. The result is unknown.
            return False
        if operator.written:
            for tensor in outputs:
                self.copies.keep(tensor, changed[id(tensor)])
            return True
        return self.keep_results(outputs, results, doubt)

    def keep_results(self, outputs: list[Any], results: list[Any], doubt: Doubt) -> bool:
        if [it.shape for it in outputs] != [it.shape for it in results]:
            return False
        for tensor, values in zip(outputs, results):
            self.copies.keep_values(tensor, values, doubt)
        return True

    def holds_choices(self, tensor: Any, copy: Copy | None) -> bool:
        return tensor in self.unknown_choices if copy is None else copy.doubt.is_chosen

    def make_up(self, call: Call, outputs: list[Any], follows_choices: bool) -> None:
        """Gives values to the positions and masks that come from unknown ones, so that what follows
        from them, such as a loop's count of its steps, can still be computed."""
        name, last = call.operator.name, outputs[-1]
        if follows_choices and not last.is_floating_point() and last.dtype != torch.bool:
            self.unknown_choices.add(last)
        if last.is_floating_point() or not is_small(last) or not fills_its_storage(last) or self.copies.find(last):
            return
        if name in POSITIONS or name in VALUES_AND_POSITIONS and len(outputs) == 2:
            self.has_a_new_choice = True
            self.copies.keep_values(last, self.positions(call, last), Doubt("aten::" + name, is_chosen=True))
        elif last.dtype == torch.bool and not call.operator.is_random:
            self.copies.keep_values(last, *self.guess(call))

    def guess(self, call: Call) -> tuple[Any, Doubt]:
        """With zeros, values are taken to be ordinary: equal to themselves and to nothing else. The
        other fillers take the opposite."""
        name = call.operator.name
        if len(call.args) > 1 and call.args[0] is call.args[1]:
            usual = name in ("eq", "le", "ge")
        else:
            usual = name in ("ne", "all") or bool(call.argument("invert"))
        # A choice is no end token under any filler. Zeros end a beam search by its scores, so if the
        # others ended it by its tokens, no run would reach the longest output.
        is_chosen = name in EQUALITIES and any(it in self.unknown_choices for it in call.tensors if it.is_cuda)
        value = usual if is_chosen or self.filler == 0 else not usual
        return torch.tensor(value, device="cpu"), Doubt("aten::" + name, is_guessed=True, is_chosen=is_chosen)

    def positions(self, call: Call, output: Any) -> Any:
        """With zeros every row makes the same choice, and with the other fillers the rows take turns.
        A mixture of experts has its largest activations in one case, and the most gradients in the other."""
        source = call.args[0]
        dim = -1 if call.operator.name == "multinomial" else call.argument("dim")
        has_a_dim = dim is not None and source.dim() > 0
        count = max(source.size(dim) if has_a_dim else source.numel(), 1)
        is_kept = has_a_dim and output.dim() == source.dim()
        rows = list(output.shape)
        if is_kept:
            rows.append(rows.pop(dim))
        steps = torch.arange(output.numel(), device="cpu").reshape(rows)
        if self.filler == 0:
            steps %= max(rows[-1], 1) if is_kept else 1
        positions = (steps + int(count * PLACES.get(self.filler, LAST_PLACE))) % count
        return positions.movedim(-1, dim) if is_kept else positions

    def count_a_mask(self, call: Call, output: Any, doubt: Doubt | None) -> None:
        if (doubt is None or doubt.is_guessed and not doubt.is_chosen) and fills_its_storage(output):
            bound = call.args[0].numel() // max(output.numel(), 1)
            count = torch.tensor(bound if self.takes_bounds else 0, device="cpu")
            self.copies.keep_values(output, count, Doubt("aten::sum", is_counted=True))

    def count(self, call: Call, known: dict[int, Copy | None], doubt: Doubt | None) -> Any:
        """Runs an operator whose result's size is a count, with the true count if that is known."""
        name, source = call.operator.name, call.args[0]
        dim, results = call.argument("dim"), []
        if doubt is not None and not doubt.is_guessed:
            results = [copy_of(source, known).nonzero()] if name == "nonzero" else self.on_host(call, known)
            count = results[0].size(dim or 0)
            if doubt.origin:
                driver.note("made_up", doubt.origin)
        else:
            bound = source.numel() if dim is None else source.size(dim)
            count, doubt = bound if self.takes_bounds else min(bound, 1), Doubt("aten::" + name)
            driver.note("made_up", doubt.origin)
            driver.note("bounded", doubt.origin)
            if name == "nonzero" and count <= 1:
                results = [torch.zeros(count, source.dim(), dtype=torch.int64, device="cpu")]
            elif name == "nonzero" and is_small(source):
                results = [torch.ones(source.shape, dtype=torch.bool, device="cpu").nonzero()]
        driver.set_count(count)
        try:
            result = call.run()
        finally:
            driver.set_count(-1)
        if call.operator.written:
            self.copies.forget(result)
        # The devices differ in what they return for the results that were not asked for.
        for tensor, values in zip(tensors_in([result]), results):
            self.keep_results([tensor], [values], doubt)
        return result


def copy_of(tensor: Any, copies: dict[int, Copy | None]) -> Any:
    copy = copies[id(tensor)]
    return copy.viewed_as(tensor) if copy and tensor.numel() else torch.empty_like(tensor, device="cpu")


def without(tensors: list[Any], tensor: Any) -> list[Any]:
    """Drops it once, since an output can be an input too."""
    at = next((at for at, it in enumerate(tensors) if it is tensor), len(tensors))
    return tensors[:at] + tensors[at + 1 :]


def doubt_of(inputs: list[Copy | None]) -> Doubt | None:
    """None if any is unknown."""
    doubt = Doubt()
    for copy in inputs:
        if copy is None:
            return None
        doubt = doubt.joined(copy.doubt)
    return doubt
