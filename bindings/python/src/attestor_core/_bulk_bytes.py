"""Hands `bytes` to the core in one copy.

wasmtime converts a `list<u8>` with several ctypes calls for each byte, which is too slow for a log.
This fills the same C array at once. It leans on wasmtime's private names, so the dependency is held
to one major version.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

from wasmtime import Store
from wasmtime import _bindings as c_api
from wasmtime import _ffi as ffi
from wasmtime.component import U8, Func, ListType

_VALUE = c_api.wasmtime_component_val
_ZERO = bytes(_VALUE(kind=ffi.WASMTIME_COMPONENT_U8))


class _Bytes:
    def convert_to_c(self, _store: Store, given: bytes, pointer: Any) -> None:
        values = bytearray(_ZERO) * len(given)
        values[_VALUE.of.offset :: len(_ZERO)] = given
        array = c_api.wasmtime_component_vallist()
        c_api.wasmtime_component_vallist_new_uninit(array, len(given))
        if given:
            source = (ctypes.c_char * len(values)).from_buffer(values)
            ctypes.memmove(array.data, source, len(values))
        pointer.contents.kind = ffi.WASMTIME_COMPONENT_LIST
        pointer.contents.of.list = array


class _BulkFunc(Func):
    def type(self, store: Any) -> Any:
        declared = super().type(store)
        params = [
            (name, _Bytes() if isinstance(it, ListType) and isinstance(it.element, U8) else it)
            for name, it in declared.params
        ]
        return SimpleNamespace(params=params, result=declared.result)


def taking_bytes_in_bulk(function: Func) -> Func:
    return _BulkFunc._from_raw(function._func)
