"""Builds pinned, patched, audited and smoke-tested Windows wheels from source."""

__version__ = "0.1.0"
