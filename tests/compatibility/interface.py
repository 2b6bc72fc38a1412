"""Describes an interface as data. record.py and the tests both use it, so the two compare."""

import re

# Each runs on any host, in the stored project. The stored release folder is `released`.
JSON_COMMANDS = [
    "plan:hello --toolchain mingw-cross",
    "plan:libtorch --toolchain msvc --version 2.6.0 --cuda 12.6 --cuda-arch 8.6",
    "patch:hello --offline",
    "inspect released/hello-1.0+mingw-cp312-cp312-win_amd64.whl --cuda-arch 8.6",
    "explain build.log",
    "gencode 8.6 --cuda 12.8",
    "cache",
    "release --collect released --out site",
]
# These need a Linux host.
JSON_BUILD_COMMANDS = [
    *(f"{stage}:hello" for stage in ("compile", "wheel", "audit", "smoke", "build", "verify")),
    "fetch:hello --offline",
    "release --list",
    "release",
    "doctor",
]


def flags(help_text):
    """Each flag of a command's --help, and whether it takes a value."""
    found = re.findall(r"^  (?:-\w(?: \S+)?, )?(--[a-z-]+)( \S)?", help_text, re.MULTILINE)
    return {flag: bool(value) for flag, value in found}


def json_keys(value, path=""):
    """The path and type of each value. Keys that are data, such as file names, are left out."""
    if isinstance(value, dict):
        names = [key for key in value if re.fullmatch("[a-z][a-z0-9_]*", key)]
        return {found for key in names for found in json_keys(value[key], f"{path}.{key}")} | {
            f"{path}: object"
        }
    if isinstance(value, list):
        return {found for one in value for found in json_keys(one, f"{path}[]")} | {f"{path}: list"}
    kinds = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}
    return {f"{path}: {kinds[type(value)]}"}


def schema_keys(schema):
    """The keys of each table that a JSON schema allows."""
    return {name: sorted(table["properties"]) for name, table in schema["$defs"].items()}
