"""Builds pinned, patched, audited and smoke-tested Windows wheels from source."""

from winwheels import former_names

former_names.install()
