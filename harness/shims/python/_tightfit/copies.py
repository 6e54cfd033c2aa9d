"""The host's copies of small storages on the card.

A copy is never changed. An operator that writes to the storage replaces or drops it. The driver
watches for the kernels and copies that no operator accounts for, such as Triton's.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from . import driver

# In elements. Floats seldom steer a program, and arithmetic on them is slow.
MOST_INTEGERS = 1 << 20
MOST_FLOATS = 1 << 16
MOST_BYTES_IN_ALL = 512 << 20


class Doubt(NamedTuple):
    """What a value owes to results that were made up."""

    # The operator that made the last of them up.
    origin: str = ""
    # A comparison of unknown values.
    is_guessed: bool = False
    # A position among unknown values, such as a token.
    is_chosen: bool = False
    # How many elements of a guessed mask are true.
    is_counted: bool = False

    def joined(self, other: Doubt) -> Doubt:
        if not (self.origin and other.origin):
            return self if self.origin else other
        flags = (bool(own or theirs) for own, theirs in zip(self[1:], other[1:]))
        return Doubt(other.origin, *flags)


class Copy(NamedTuple):
    storage: Any
    size: int
    doubt: Doubt

    def viewed_as(self, tensor: Any) -> Any:
        view = torch.empty(0, dtype=tensor.dtype, device="cpu")
        return view.set_(self.storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def start_of(tensor: Any) -> int:
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())


def is_small(tensor: Any) -> bool:
    most = MOST_FLOATS if tensor.is_floating_point() else MOST_INTEGERS
    if tensor.numel() > most or tensor.is_complex() or tensor.is_neg():
        return False
    return bool(tensor.untyped_storage().nbytes() <= most * tensor.element_size())


def fills_its_storage(tensor: Any) -> bool:
    return bool(tensor.numel() * tensor.element_size() == tensor.untyped_storage().nbytes())


def blank(tensor: Any, doubt: Doubt) -> Copy:
    size = tensor.untyped_storage().nbytes()
    return Copy(torch.UntypedStorage(size, device="cpu"), size, doubt)


class StorageSet:
    """A set of storages on the card, which keeps none of them alive."""

    def __init__(self) -> None:
        self.by_start: dict[int, Any] = {}

    def add(self, tensor: Any) -> None:
        if tensor.numel() > 0:
            self.by_start[start_of(tensor)] = StorageWeakRef(tensor.untyped_storage())

    def discard(self, tensor: Any) -> None:
        self.by_start.pop(start_of(tensor), None)

    def __contains__(self, tensor: Any) -> bool:
        storage = self.by_start.get(start_of(tensor))
        return storage is not None and not storage.expired()


class Copies:
    def __init__(self) -> None:
        self.by_start: dict[int, tuple[Copy, Any]] = {}
        self.added = 0

    def find(self, tensor: Any) -> Copy | None:
        if tensor.numel() == 0:
            return Copy(torch.UntypedStorage(0, device="cpu"), 0, Doubt())
        copy = self.at(start_of(tensor))
        if copy is None or tensor.is_neg():
            return None
        return copy if tensor.untyped_storage().nbytes() == copy.size else None

    def at(self, start: int) -> Copy | None:
        found = self.by_start.get(start)
        if found is None:
            return None
        copy, storage = found
        return copy if not storage.expired() and driver.check_watch(start, copy.size) == 0 else None

    def keep(self, tensor: Any, copy: Copy) -> None:
        if tensor.numel() == 0:
            return
        start = start_of(tensor)
        driver.watch(start, copy.size)
        self.by_start.pop(start, None)
        self.by_start[start] = copy, StorageWeakRef(tensor.untyped_storage())
        self.added += copy.size
        if self.added > MOST_BYTES_IN_ALL // 4:
            self.sweep()

    def keep_values(self, tensor: Any, values: Any, doubt: Doubt) -> None:
        """For a tensor that has its storage to itself."""
        if is_small(tensor):
            copy = blank(tensor, doubt)
            copy.viewed_as(tensor).copy_(values)
            self.keep(tensor, copy)

    def forget(self, tensor: Any) -> None:
        self.by_start.pop(start_of(tensor), None)

    def sweep(self) -> None:
        """Drops the copies that no longer hold, and the oldest if there are too many."""
        room, self.added = MOST_BYTES_IN_ALL, 0
        for start, (copy, _) in reversed(list(self.by_start.items())):
            if copy.size <= room and self.at(start):
                room -= copy.size
            else:
                self.by_start.pop(start, None)
