"""JAX and TensorFlow take most of the card as they start. Only they know how much of it they use."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable
from typing import Any

from . import driver


def report_at_exit(framework: str, peaks: Callable[[], dict[int, int]]) -> None:
    def report() -> None:
        # Asking a framework that has not used the card would make it start now.
        if driver.takings.value == 0:
            return
        try:
            found = peaks()
        except Exception:  # noqa: BLE001
            # Not every allocator keeps figures, and the report then has none.
            return
        for device, peak in found.items():
            if peak > 0:
                driver.note_use(framework, device, {"in use": peak}, peak, is_reservation=True)

    atexit.register(report)
    driver.note_a_fatal_shortage(framework)


def show_jax_a_card(hardware: Any) -> None:
    """JAX looks for the driver's device file before it loads the driver."""
    hardware.has_visible_nvidia_gpu = lambda: True


def attach_to_jax(jax: Any) -> None:
    def peaks() -> dict[int, int]:
        devices = jax.local_devices(backend="cuda") if "cuda" in jax._src.xla_bridge._backends else []
        return {it.local_hardware_id: it.memory_stats()["peak_bytes_in_use"] for it in devices}

    report_at_exit("JAX", peaks)


def attach_to_tensorflow(tensorflow: Any) -> None:
    def peaks() -> dict[int, int]:
        if not sys.modules["tensorflow.python.eager.context"].context()._initialized:
            return {}
        config = tensorflow.config
        cards = [int(it.name.rsplit(":", 1)[1]) for it in config.get_visible_devices("GPU")]
        return {card: config.experimental.get_memory_info(f"GPU:{at}")["peak"] for at, card in enumerate(cards)}

    report_at_exit("TensorFlow", peaks)
