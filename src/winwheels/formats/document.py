"""Reads a TOML file into a typed model, or says which key is wrong."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from winwheels.errors import RecipeError, suggest
from winwheels.system.text import read_text

T = TypeVar("T")
SIZE_LIMIT = 1 << 20
REFERENCE = "docs/recipes.md describes each key."
_loads = lru_cache(tomllib.loads)  # one plan reads its recipe and its lock a dozen times


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    pass


def doc(description: str) -> msgspec.Meta:
    """A key's line in the schema and the reference."""
    return msgspec.Meta(description=description)


def load(path: Path, model: type[T]) -> T:
    return _convert(path, _parse(path), model)


def given(path: Path, model: type[Table]) -> dict[str, Any]:
    """Only the fields that the file sets, for a file that is laid over another."""
    document = _parse(path)
    table = _convert(path, document, model)
    fields = msgspec.structs.fields(model)
    return {f.name: getattr(table, f.name) for f in fields if f.encode_name in document}


def _parse(path: Path) -> dict[str, Any]:
    try:
        return _loads(read_text(path, SIZE_LIMIT))
    except tomllib.TOMLDecodeError as error:
        raise RecipeError(
            f"{path} is not valid TOML: {error}.",
            "Correct that line. Text goes in straight quotes, a path with backslashes in 'single' "
            "ones, and no-break spaces from a web page must go.",
        ) from None
    except RecursionError:
        raise RecipeError(f"{path} is nested too deeply to read.", REFERENCE) from None


def _convert(path: Path, document: dict[str, Any], model: type[T]) -> T:
    try:
        return msgspec.convert(document, model)
    except msgspec.ValidationError:
        _blame(path, document, inspect.type_info(model), "")
        raise


def _blame(path: Path, value: Any, kind: inspect.Type, where: str) -> None:
    """Raise for the innermost table that is wrong. msgspec's own message leaves out its name."""
    if isinstance(kind, inspect.Metadata):
        _blame(path, value, kind.type, where)
    elif isinstance(kind, inspect.UnionType):
        for member in kind.types:
            _blame(path, value, member, where)
    elif isinstance(kind, inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            _blame(path, item, kind.item_type, f"{where}[{index}]")
    elif isinstance(kind, inspect.DictType) and isinstance(value, dict):
        for key, item in value.items():
            _blame(path, item, kind.value_type, f'{where}."{key}"')
    elif isinstance(kind, inspect.LiteralType) and value not in kind.values:
        fix = suggest(str(value), map(str, kind.values))
        raise RecipeError(f"{path}: {where[1:]} cannot be {value!r}.", fix)
    elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
        place = f"{path}: {where[1:]}" if where else str(path)
        fields = {field.encode_name: field.type for field in kind.fields}
        for key, item in value.items():
            if key not in fields:
                fix = suggest(key, fields)
                if where.startswith(".versions") and key.isdigit():
                    fix = 'Put the version in quotes, as in [versions."1.0"].'
                raise RecipeError(f"{place} has an unknown key '{key}'.", fix)
            _blame(path, item, fields[key], f"{where}.{key}")
        try:
            msgspec.convert(value, kind.cls)
        except msgspec.ValidationError as error:
            cause, _, fix = re.sub(r" - at `\$\.?(.*)`", r" at `\1`", str(error)).partition("\n")
            raise RecipeError(f"{place}: {cause.rstrip('.')}.", fix or REFERENCE) from None
