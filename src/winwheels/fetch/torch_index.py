"""The address of PyTorch's own indexes. uv knows it, as packageurl knows PyPI's."""

import re
import sys
from functools import cache

from winwheels.errors import FetchError
from winwheels.system import process


def url_of(index: str) -> str:
    """`index` is a URL, or the label of one of PyTorch's own, such as cu130."""
    return index.rstrip("/") if "://" in index else f"{_root()}/{index}"


@cache
def _root() -> str:
    """With --offline, uv says where it would have looked, and asks nobody."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", "install", "torch==0", "--torch-backend", "cpu", "--dry-run"]
    command += ["--offline", "--no-cache", "--no-config", "-vv", "--python", sys.executable]
    said = process.capture(command).errors
    found = re.search(r"(https://\S+)/cpu/torch/", said)
    if not found:
        raise FetchError(
            "This release of uv does not say where PyTorch's own index is.",
            "Give its URL in the recipe's `torch-index`.",
        )
    return found[1]
