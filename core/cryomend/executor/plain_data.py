"""Tasks and results as a JSON outline and a list of arrays, which can be hashed, stored and sent."""

import dataclasses
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

_SEQUENCES = {"tuple": tuple, "list": list, "frozenset": frozenset, "set": set}


def encode(value: Any) -> tuple[Any, list[np.ndarray]]:
    """For any nesting of arrays, numbers, text, None, built-in containers, and cryomend's records."""
    arrays: list[np.ndarray] = []

    def outline(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic) and not item.dtype.hasobject:
            arrays.append(np.asarray(item))
            return {"scalar" if isinstance(item, np.generic) else "array": len(arrays) - 1}
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if (fields := _field_names(type(item))) is not None:
            name = f"{type(item).__module__}:{type(item).__qualname__}"
            return {"record": [name, {field: outline(getattr(item, field)) for field in fields}]}
        if isinstance(item, Mapping):
            return {"dict": [[outline(key), outline(each)] for key, each in item.items()]}
        if type(item) in _SEQUENCES.values():
            ordered = sorted(item) if isinstance(item, set | frozenset) else item
            return {type(item).__name__: [outline(each) for each in ordered]}
        raise TypeError(f"A task or result cannot hold a {type(item).__name__}.")

    return outline(value), arrays


def decode(outline: Any, arrays: Sequence[np.ndarray]) -> Any:
    if not isinstance(outline, dict):
        return outline
    ((kind, content),) = outline.items()
    if kind == "scalar":
        return arrays[content][()]
    if kind == "array":
        return np.require(arrays[content], requirements=["W", "A"])  # numba compiles afresh for read-only arrays
    if kind == "dict":
        return {decode(key, arrays): decode(each, arrays) for key, each in content}
    if kind == "record":
        name, fields = content
        return _record_type(name)(**{field: decode(each, arrays) for field, each in fields.items()})
    return _SEQUENCES[kind](decode(each, arrays) for each in content)


def _field_names(kind: Any) -> Sequence[str] | None:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.init]
    return getattr(kind, "_fields", None) if isinstance(kind, type) and issubclass(kind, tuple) else None


def _record_type(name: str) -> Any:
    """Only cryomend's own records are made, so that a stored file can run no code."""
    module, _, attribute = name.partition(":")
    if module.startswith("cryomend.") and "__" not in module:
        found = getattr(import_module(module), attribute)
        if _field_names(found) is not None and found.__module__ == module:
            return found
    raise ValueError(f"{name} is not one of cryomend's records.")
