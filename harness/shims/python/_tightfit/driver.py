"""The dry driver's side door, which is `cuda/dry/python.rs`."""

from __future__ import annotations

import atexit
import ctypes
import sys
from pathlib import Path
from typing import Any

LIBRARIES = Path(__file__).parents[2]

# These calls are short, so they keep the interpreter's lock.
library = ctypes.PyDLL(str(LIBRARIES / "libtightfit-cuda-driver.so"))
takings = ctypes.c_uint64.in_dll(library, "tightfit_takings")

# How PyTorch, XLA and TensorFlow say that their allocator has no room.
SHORTAGES = (
    "OutOfMemoryError",
    "RESOURCE_EXHAUSTED: Out of memory",
    "Out of memory while trying to allocate",
    "ResourceExhaustedError",
    "Dst tensor is not initialized",
)


def export(name: str, *types: Any) -> Any:
    function = getattr(library, "tightfit_" + name)
    function.argtypes = types
    return function


watch = export("watch", ctypes.c_size_t, ctypes.c_size_t)
check_watch = export("check_watch", ctypes.c_size_t, ctypes.c_size_t)
account = export("account", ctypes.c_int)
upload = export("upload", ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t)
set_count = export("set_count", ctypes.c_int64)


def attach() -> tuple[int, bool]:
    """Gives the run's filler, and whether counts take their bounds."""
    settings = (ctypes.c_uint32 * 2)()
    library.tightfit_attach(settings)
    return settings[0], bool(settings[1])


def note(what: str, *values: str | int) -> None:
    getattr(library, "tightfit_note_" + what)(*(it.encode() if isinstance(it, str) else int(it) for it in values))


def note_use(framework: str, device: int, parts: dict[str, int], most_used: int, is_reservation: bool) -> None:
    lines = "\n".join(f"{size} {name}" for name, size in parts.items())
    library.tightfit_note_use(framework.encode(), device, lines.encode(), ctypes.c_size_t(most_used), is_reservation)


def note_a_fatal_shortage(framework: str) -> None:
    """An allocator with a pool or a limit of its own refuses without asking the driver."""

    def at_exit() -> None:
        error = getattr(sys, "last_value", None)
        if error is not None and any(words in f"{type(error).__name__} {error}" for words in SHORTAGES):
            note("ran_out", framework)

    atexit.register(at_exit)
