"""What a build's own tools have recorded of the files that they wrote into the source."""

from pathlib import Path

from winwheels.planning.folders import Folders

_WRITING_TIME = 10**9  # nanoseconds from opening a file to its last byte


def python_log(folders: Folders) -> Path:
    """A backend's Python adds the time and the path of each file and folder that it writes."""
    return folders.log("written")


def ninja_outputs(folders: Folders) -> set[str]:
    rows = _rows(folders.build / ".ninja_log")
    return {_name(folders, row[3]) for row in rows if len(row) > 3}


def end_of_generating(folders: Folders) -> int:
    """When CMake, and the steps that write into the source, were done. They log too little."""
    configured = folders.build / "build.ninja"
    times = [configured.stat().st_mtime_ns if configured.is_file() else 0]
    for name in ninja_outputs(folders):
        if (folders.source / name).is_file():
            times.append((folders.source / name).stat().st_mtime_ns + _WRITING_TIME)
    return max(times)


class PythonWrites:
    def __init__(self, folders: Folders) -> None:
        self._times: dict[str, int] = {}
        for time, *rest in _rows(python_log(folders)):
            if rest and time.isdigit():  # two processes may have written into one line
                self._times[_name(folders, rest[0])] = int(time)
        self._folders = tuple(name for name in self._times if name.endswith("/"))

    def explain(self, name: str, mtime: int) -> bool:
        """Whether Python made the file's folder, or was the last to write the file."""
        if name.startswith(self._folders):
            return True
        return name in self._times and mtime <= self._times[name] + _WRITING_TIME


def _rows(log: Path) -> list[list[str]]:
    text = log.read_text("utf-8", "replace") if log.is_file() else ""
    return [line.split("\t") for line in text.replace("\\", "/").splitlines()]


def _name(folders: Folders, path: str) -> str:
    """Empty for a path outside the source. Under Wine, the work folder has another path."""
    source = folders.source.relative_to(folders.root).as_posix()
    return path.partition(f"/{source}/")[2]
