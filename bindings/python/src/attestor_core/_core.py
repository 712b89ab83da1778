"""Instances of the core component."""

import hashlib
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, Final

from wasmtime import Engine, Store
from wasmtime.component import Component, Linker, Record

from ._bulk_bytes import taking_bytes_in_bulk

_WASM: Final = files(__package__).joinpath("core.wasm").read_bytes()

# As a deed's `digests.core` names it.
CORE_SHA256: Final[str] = hashlib.sha256(_WASM).hexdigest()

# wasmtime converts arguments through a global of its own, so calls take turns.
_TURN: Final = threading.RLock()


@cache
def _compiled() -> tuple[Engine, Component]:
    engine = Engine()
    return engine, Component(engine, _WASM)


class Interface:
    """One interface of a new instance."""

    def __init__(self, store: Store, component: Component, name: str) -> None:
        self._store = store
        self._instance = Linker(store.engine).instantiate(store, component)
        self._index = component.get_export_index(f"attestor:api/{name}@0.1.0")

    def call(self, name: str, *arguments: object) -> Any:
        index = self._instance.get_export_index(self._store, name, self._index)
        function = None if index is None else self._instance.get_func(self._store, index)
        if function is None:
            raise LookupError(f"the core has no function {name}")
        with _TURN:
            return taking_bytes_in_bulk(function)(self._store, *arguments)


@contextmanager
def interface(name: str) -> Iterator[Interface]:
    """On an instance of its own, so that no failure outlasts its call."""
    with _TURN:
        engine, component = _compiled()
    store = Store(engine)
    try:
        yield Interface(store, component, name)
    finally:
        store.close()


def record(fields: Mapping[str, object]) -> Record:
    made = Record()
    vars(made).update(fields)
    return made
