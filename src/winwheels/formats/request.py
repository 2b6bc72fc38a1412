"""What the user typed. An empty field asks for the default."""

from pathlib import Path

from msgspec import Struct


class Request(Struct, frozen=True, kw_only=True):
    recipe: str = ""
    version: str = ""
    variant: str = ""
    quick: bool = False
    rehearsal: bool = False  # the Windows build, under Wine with a stand-in for Visual Studio
    toolchain: str = ""
    toolset: str = ""
    sdk: str = ""
    visual_studio: str = ""
    python: str = ""
    torch_version: str = ""
    cuda: str = ""
    cuda_folder: Path | None = None  # where --cuda named a toolkit by its folder
    cudnn: bool = False
    cuda_arch: str | None = None
    jobs: int = 0
    deadline: float | None = None  # a time.time()
    offline: bool = False
    discard_edits: bool = False
    out: Path = Path("artifacts")
    compare: Path | None = None  # an earlier wheel or release, in place of those in `out`
    debug_info: bool = False
    source: Path | None = None  # a checkout, in the place of the recipe's first source
    defines: dict[str, str] = {}  # laid over the recipe's `options`
    # These are not typed. `planning.checkout` fills them in.
    number: str = ""  # the wheel's version: `version`, or what a checkout states
    is_untagged: bool = False  # a checkout is clean, and at no release
    versioneer_file: str = ""  # where a checkout's versioneer reads the number

    @property
    def dev(self) -> bool:
        """Whether the recipe alone could not give this build again."""
        return bool(self.source or self.defines or self.is_untagged)

    @property
    def modes(self) -> list[str]:
        """The words that mark a build as not the usual one, in its title and its wheel's name."""
        return [mode for mode in ("quick", "rehearsal", "dev") if getattr(self, mode)]
