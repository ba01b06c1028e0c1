"""All that a repository says about its packages, joined."""

import re
from collections.abc import Mapping

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from knockout.agents.requirements.facts import providers
from knockout.agents.requirements.formats import read_manifests
from knockout.agents.requirements.readme import read_readmes


class Catalogue:
    def __init__(self, files: Mapping[str, bytes], folders: list[str]) -> None:
        manifests, readmes = read_manifests(files, folders), read_readmes(files, folders)
        own = {canonicalize_name(manifest.project) for manifest in manifests if manifest.project}
        self.declared: dict[str, list[Requirement]] = {}  # several where markers tell them apart
        for manifest in manifests:
            by_name: dict[str, dict[str, Requirement]] = {}
            for entry in manifest.requirements:
                by_name.setdefault(entry.name, {}).setdefault(str(entry.marker), entry)
            for name, entries in by_name.items():
                if name not in own and not any(map(_says_more, self.declared.get(name, []))):
                    self.declared[name] = list(entries.values())
        self._suggested = {
            entry.name: Requirement(f"{entry.name} @ {entry.url}" if entry.url else entry.name)
            for readme in reversed(readmes)
            for entry in readme.requirements
            if entry.name not in own
        }
        self.pins: dict[str, str] = {}
        for manifest in [*manifests, *readmes]:
            for entry in [*manifest.requirements, *manifest.constraints]:
                if re.fullmatch(r"==[^,*=]+", str(entry.specifier)):
                    self.pins.setdefault(entry.name, f"{entry.name}{entry.specifier}")
        self.python = next((each.python for each in [*manifests, *readmes] if each.python), None)

    def supplying(self, module: str) -> list[Requirement]:
        """The requirement that supplies a module; none if neither the facts nor the repository name one."""
        if known := [Requirement(each) for each in providers(module)]:
            return self.narrowed(next((each for each in known if each.name in self.declared), known[0]))
        name = canonicalize_name(module.partition(".")[0])
        spelling = re.compile(
            rf"(py-?|python-|pytorch-|torch-)?{re.escape(name)}(-?py|-python|-pytorch|-torch)?"
        )
        for candidate in (name, *self.declared, *self._suggested):
            if spelling.fullmatch(candidate) and candidate in self.declared:
                return self.declared[candidate]
            if spelling.fullmatch(candidate) and candidate in self._suggested:
                return [self._suggested[candidate]]
        return []

    def narrowed(self, needed: Requirement) -> list[Requirement]:
        """A known package within the repository's bounds. A wheel's address suits only its author."""
        entries = [
            each for each in self.declared.get(needed.name, []) if not (each.url or "").endswith(".whl")
        ]
        if not entries:
            return [needed]
        floors = [bound.version for each in entries for bound in each.specifier if bound.operator[0] in "=>~"]
        agrees = all(floor.removesuffix(".*") in needed.specifier for floor in floors)
        return [*entries, needed] if needed.specifier and agrees and not entries[0].url else entries


def _says_more(entry: Requirement) -> bool:
    return bool(entry.specifier or entry.url)
