"""PyTorch without CUDA. The package index's Linux build brings several gigabytes of GPU libraries."""

import platform
import sys
import zipfile
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from knockout.services.executor.environment.sources import Sources

MAKERS_PAGES = "https://download.pytorch.org/whl/cpu"
# Compiled against one exact build of torch.
FAMILY = ("torch", "torchvision", "torchaudio", "torchtext")


# Releases much older than these need extensions that are compiled for one torch, or do not run on a new one.
COMPANIONS = (Requirement("torch-geometric>=2.6.1"),)


@dataclass(frozen=True)
class LocalWheel:
    version: str
    series: str
    path: Path

    def requirements(self) -> list[Requirement]:
        folder = zipfile.Path(self.path, f"torch-{self.version}.dist-info/")
        entries = map(Requirement, PathDistribution(folder).requires or [])
        return [
            each
            for each in entries
            if not each.marker or each.marker.evaluate({"python_version": self.series, "extra": ""})
        ]


def is_wanted() -> bool:
    return sys.platform == "linux" and not any(Path("/dev").glob("nvidia[0-9]*"))


def local_wheels(sources: Sources) -> list[LocalWheel]:
    """The CPU builds in the user's find-links folders, newest first."""
    pattern = f"torch-*+cpu-cp3*{platform.machine()}.whl"
    paths = [path for folder in sources.link_folders() for path in sorted(folder.glob(pattern))]
    paths.sort(key=lambda path: parse_wheel_filename(path.name)[1], reverse=True)
    return [LocalWheel(path.name.split("-")[1], f"3.{path.name.split('-')[2][3:]}", path) for path in paths]


def makers_pages(sources: Sources, names: list[str]) -> tuple[str, ...]:
    """None for a user who has said where packages come from."""
    return () if sources.places or sources.no_index else tuple(f"{MAKERS_PAGES}/{name}/" for name in names)
