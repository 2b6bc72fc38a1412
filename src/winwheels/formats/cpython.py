"""A CPython as winwheels names it, such as 3.12 or the free-threaded 3.14t, in others' terms."""


def is_free_threaded(python: str) -> bool:
    return python.endswith("t")


def abi_flags(python: str) -> str:
    """As `sys.abiflags` has them."""
    return "t" if is_free_threaded(python) else ""


def numbers(python: str) -> tuple[int, ...]:
    return tuple(map(int, python.removesuffix("t").split(".")))


def digits(python: str) -> str:
    """As in python314t.dll."""
    return python.replace(".", "")


def abi_tag(python: str) -> str:
    return f"cp{digits(python)}"


def wheel_tags(python: str) -> str:
    return f"{abi_tag(python).removesuffix('t')}-{abi_tag(python)}"
