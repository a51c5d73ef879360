"""A result as one file: a NumPy archive of plain arrays, with a JSON entry that arranges them."""

import json
import zipfile
import zlib
from dataclasses import fields
from typing import Any

import numpy as np

from tiltwise.errors import InputError
from tiltwise.files import FilePath, checked_path, replacing
from tiltwise.result import Result, Sample, Term
from tiltwise.solving.ledger import Ledger

FORMAT, VERSION = "tiltwise result", 1

_CONTENTS = "contents"
_CLASSES = {kind.__name__: kind for kind in (Result, Sample, Term, Ledger)}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_FOREIGN = (ValueError, LookupError, TypeError, AttributeError)


def save(result: Result, path: FilePath) -> None:
    arrays: dict[str, Any] = {}
    contents = {"format": FORMAT, "version": VERSION, "result": _encode(result, "result", arrays)}
    arrays[_CONTENTS] = np.frombuffer(json.dumps(contents).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, **arrays)


def load(path: FilePath) -> Result:
    """The result that `Result.save` wrote to `path`. Nothing in the file is ever run."""
    try:
        with checked_path(path).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            contents = json.loads(arrays[_CONTENTS].tobytes())
            if contents["format"] == FORMAT and contents["version"] != VERSION:
                raise InputError(
                    f"{path} is a result of version {contents['version']}; this Tiltwise reads "
                    f"{VERSION}"
                )
            return _decode(contents["result"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    except (*_DAMAGE, *_FOREIGN) as error:
        raise InputError(f"{path} is not a saved Tiltwise result, or is damaged") from error


def _encode(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """JSON for `value`. Its floats and arrays go into `arrays`, which keeps their bits."""
    if isinstance(value, np.ndarray | np.generic | float):
        arrays[name] = np.asarray(value)
        return {"float" if type(value) is float else "array": name}
    if isinstance(value, tuple | list):
        return [_encode(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {"dict": _encode_items(value, name, arrays)}
    if type(value) in _CLASSES.values():
        items = {field.name: getattr(value, field.name) for field in fields(value)}
        return {type(value).__name__: _encode_items(items, name, arrays)}
    return value


def _encode_items(items: dict[str, Any], name: str, arrays: dict[str, Any]) -> dict[str, Any]:
    return {key: _encode(item, f"{name}.{key}", arrays) for key, item in items.items()}


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    ((kind, held),) = value.items()
    if kind in ("array", "float"):
        return arrays[held][()] if kind == "array" else float(arrays[held])
    items = {key: _decode(item, arrays) for key, item in held.items()}
    return items if kind == "dict" else _CLASSES[kind](**items)
