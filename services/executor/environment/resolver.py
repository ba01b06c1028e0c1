"""Turns requirements into exact releases, for one Python and one date."""

import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from knockout.services.executor.environment.bounds import (
    FRAMEWORKS,
    WHEELS_ONLY,
    is_pinned,
    loosenings,
    pin_of,
    undeclared_caps,
)
from knockout.services.executor.environment.errors import EnvironmentFailed
from knockout.services.executor.environment.installer import (
    BuildFailed,
    Installer,
    Unsatisfiable,
    date_options,
)
from knockout.services.executor.environment.interpreter import Interpreter

_ANCIENT = timedelta(days=3 * 365)
_PYTHONS_TO_BUILD_ON = 3


@dataclass(frozen=True)
class Release:
    name: str
    version: str | None  # None until a source tree is built
    address: str | None = None  # where it is not from an index
    uploaded: datetime | None = None
    size: int = 0
    has_wheel: bool = True

    @property
    def requirement(self) -> str:
        return f"{self.name} @ {self.address}" if self.address else f"{self.name}=={self.version}"


@dataclass(frozen=True, kw_only=True)
class Problem:
    series: str
    date: str | None
    requirements: tuple[Requirement, ...]
    preferences: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    undated: frozenset[str] = frozenset()  # packages that may be newer than the date
    links: tuple[str, ...] = ()  # more places to look in


Releases = dict[str, Release]


@dataclass
class Resolver:
    installer: Installer
    scratch: Path
    own_python: Interpreter
    unbuilt: dict[tuple[str, str], BuildFailed] = field(default_factory=dict)  # by Python and package

    def avoid(self, failure: BuildFailed, series: str) -> None:
        """From now on this package needs a wheel, unless it has failed too often to go on."""
        tried = [each for each, package in self.unbuilt if package == failure.package]
        if series in tried or len(tried) == _PYTHONS_TO_BUILD_ON - 1:
            raise EnvironmentFailed(str(failure), failure.output)
        self.unbuilt[series, failure.package] = failure

    def loosened_to_wheels(self, problem: Problem) -> Problem:
        """Each compiled requirement loosened until it has a wheel. This needs no such Python at hand."""
        compiled = tuple(each for each in problem.requirements if each.name in WHEELS_ONLY and not each.url)
        with suppress(Unsatisfiable):
            self.alone(replace(problem, requirements=compiled), self.own_python)
            return problem
        fitted = [
            self._fitted(each, problem, self.own_python) if each in compiled else each
            for each in problem.requirements
        ]
        return replace(problem, requirements=tuple(fitted))

    def solve(self, problem: Problem, python: Interpreter) -> Releases:
        while True:
            try:
                return self._solve(problem, python)
            except BuildFailed as failure:
                self.avoid(failure, python.series)

    def _solve(self, problem: Problem, python: Interpreter) -> Releases:
        """Gives up pins step by step, until the rest fit with none backed into an ancient release."""
        try:
            newest = self.alone(problem, python)
        except Unsatisfiable:
            fitted = tuple(self._fitted(each, problem, python) for each in problem.requirements)
            problem = replace(problem, requirements=fitted)
            newest = self.alone(problem, python)
        outcomes: list[Releases | Unsatisfiable] = []
        for step in _concessions(problem):
            try:
                releases = self._together(step, python)
            except Unsatisfiable as failure:
                outcomes.append(failure)
                continue
            asked = {each.name for each in problem.requirements if each.specifier} | {
                pin.partition("=")[0] for pin in step.preferences
            }
            if not any(_is_ancient(releases.get(name), newest[name]) for name in newest.keys() - asked):
                return releases
            outcomes.append(releases)
        best = next((each for each in outcomes if isinstance(each, dict)), outcomes[-1])
        if isinstance(best, Unsatisfiable):
            raise best
        return best

    def _fitted(self, requirement: Requirement, problem: Problem, python: Interpreter) -> Requirement:
        *stricter, loosest = loosenings(requirement)
        for choice in stricter:
            with suppress(Unsatisfiable):
                self.alone(replace(problem, requirements=(choice,)), python)
                return choice
        self.alone(replace(problem, requirements=(loosest,)), python)
        return loosest

    def _together(self, problem: Problem, python: Interpreter) -> Releases:
        releases = self.exactly(problem, python)
        if caps := undeclared_caps({name: each.version for name, each in releases.items() if each.version}):
            with suppress(Unsatisfiable):
                return self.exactly(replace(problem, constraints=(*problem.constraints, *caps)), python)
        return releases

    def exactly(self, problem: Problem, python: Interpreter) -> Releases:
        """The problem as it stands, with its dependencies."""
        # uv keeps the versions that it finds in its output file, where they fit.
        output = self._write("pins.txt", problem.preferences)
        self._compile(problem, python, "--no-header", "--no-annotate", "--output-file", output)
        # A lock file says more, but asking for one at once makes uv unpack local wheels in full.
        pins = tuple(map(Requirement, Path(output).read_text().splitlines()))
        return self.alone(replace(problem, requirements=pins), python)

    def alone(self, problem: Problem, python: Interpreter) -> Releases:
        """The newest release that each requirement allows, whatever it depends on."""
        if not problem.requirements:
            return {}
        output = self.scratch / "pylock.toml"
        output.unlink(missing_ok=True)
        self._compile(problem, python, "--no-deps", "--output-file", str(output))
        packages = tomllib.loads(output.read_text()).get("packages", [])
        return {package["name"]: _release(package) for package in packages}

    def _compile(self, problem: Problem, python: Interpreter, *options: str) -> None:
        unbuilt = {package for series, package in self.unbuilt if series == problem.series}
        pinned = {each.name for each in problem.requirements if is_pinned(each)}
        words = ["pip", "compile", self._write("requirements.in", map(str, problem.requirements)), *options]
        words += ["--constraints", self._write("constraints.txt", problem.constraints)]
        words += ["--python-version", problem.series] if problem.series != python.series else []
        words += [f"--only-binary={name}" for name in sorted(WHEELS_ONLY | unbuilt)]
        words += [f"--find-links={link}" for link in problem.links]
        self.installer.uv(
            [*words, *date_options(problem.date, problem.undated | pinned)], python, self.scratch
        )

    def _write(self, name: str, lines: Iterable[str]) -> str:
        path = self.scratch / name
        path.unlink(missing_ok=True)  # a setup.py may have left a link here
        path.write_text("".join(f"{line}\n" for line in lines))
        return str(path)


def _concessions(problem: Problem) -> list[Problem]:
    pins = tuple(filter(None, map(pin_of, problem.requirements)))
    ladders = [loosenings(each) for each in problem.requirements]
    unpinned = tuple(ladder[-1] if is_pinned(ladder[0]) else ladder[0] for ladder in ladders)
    pairs = zip(problem.requirements, unpinned, strict=True)
    frameworks_kept = tuple(asked if asked.name in FRAMEWORKS else loose for asked, loose in pairs)
    steps = [
        problem,
        replace(problem, preferences=()),
        replace(problem, requirements=frameworks_kept, preferences=pins),
        replace(problem, requirements=unpinned, preferences=pins),
        replace(problem, requirements=unpinned, preferences=()),
        replace(problem, requirements=tuple(ladder[-1] for ladder in ladders), preferences=()),
    ]
    return list(dict.fromkeys(steps))


def _is_ancient(chosen: Release | None, newest: Release) -> bool:
    return bool(
        chosen and chosen.uploaded and newest.uploaded and newest.uploaded - chosen.uploaded > _ANCIENT
    )


def _release(package: dict[str, Any]) -> Release:
    address = None
    if source := package.get("vcs"):
        address = f"{source['type']}+{source['url']}@{source['commit-id']}"
    elif source := package.get("archive"):
        address = source.get("url") or Path(source["path"]).as_uri()
    if address and source and "subdirectory" in source:
        address += f"#subdirectory={source['subdirectory']}"
    files = [*package.get("wheels", []), package.get("sdist", {})]
    uploaded = min((file["upload-time"] for file in files if "upload-time" in file), default=None)
    size = files[0].get("size", 0)
    return Release(package["name"], package.get("version"), address, uploaded, size, "wheels" in package)
