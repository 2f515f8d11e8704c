"""Keeps what is slow to make from one run to the next: the peers' code, and NumPy's answers."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .options import STORE

Made = TypeVar("Made")


def remembered(make: Callable[[], Made], *key: object) -> Made:
    """The text of `key` must hold all that the result depends on."""
    if not (folder := os.environ.get(STORE)):
        return make()
    path = Path(folder, hashlib.sha256(repr(key).encode()).hexdigest())
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps(make()))
        partial.replace(path)
    made: Made = pickle.loads(path.read_bytes())
    return made


def folder_for(peer: str, *key: object) -> Path:
    """Where a peer may keep its own cache."""
    parent = os.environ.get(STORE) or os.environ.get("TILEWRIGHT_CACHE") or tempfile.mkdtemp()
    path = Path(parent, f"{peer}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}")
    path.mkdir(parents=True, exist_ok=True)
    return path


def sources(*modules: str) -> list[str]:
    """The text of some of the benchmark's own modules, for a key."""
    return [Path(__file__).with_name(f"{module}.py").read_text() for module in modules]
