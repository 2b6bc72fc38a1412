"""Builds pinned, patched, audited and smoke-tested Windows wheels from source."""
