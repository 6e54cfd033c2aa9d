"""Attaches to a framework once the program has imported it. Until then it costs next to nothing."""

import sys

# For each of a framework's modules: ours, and the function that is given it.
HOOKS = {
    "torch": ("pytorch", "attach"),
    "jax": ("pools", "attach_to_jax"),
    "jax._src.hardware_utils": ("pools", "show_jax_a_card"),
    "tensorflow": ("pools", "attach_to_tensorflow"),
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Finder:
    """Finds nothing itself, but has the real loader call us when it is done."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in HOOKS:
            return None
        later: Any = sys.meta_path[sys.meta_path.index(self) + 1 :]
        for finder in later:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    follow(spec.loader, name)
                return spec
        return None


def follow(loader: "Any", name: str) -> None:
    execute = loader.exec_module

    def execute_and_attach(module: "Any") -> None:
        execute(module)
        if module.__name__ == name:
            ours, function = HOOKS[name]
            try:
                getattr(__import__(__name__ + "." + ours, fromlist=[function]), function)(module)
            except Exception:  # noqa: BLE001, S110
                # The program runs as it would without us, and the driver notes that we are missing.
                pass

    loader.exec_module = execute_and_attach


sys.meta_path.insert(0, Finder())
