"""Looks for a Python and releases that meet a specification, departing from it as little as it can."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from operator import itemgetter

from packaging.requirements import Requirement
from packaging.version import Version

from knockout.schemas.recipe import Environment
from knockout.services.executor.environment import cpu_torch, pythons
from knockout.services.executor.environment.bounds import loosenings, with_bounds, without_pin
from knockout.services.executor.environment.errors import EnvironmentFailed
from knockout.services.executor.environment.installer import Unsatisfiable
from knockout.services.executor.environment.interpreter import Interpreter
from knockout.services.executor.environment.resolver import Problem, Releases, Resolver


@dataclass(frozen=True)
class Solution:
    python: Interpreter
    problem: Problem
    releases: Releases


class Search:
    def __init__(self, spec: Environment, requirements: tuple[Requirement, ...], resolver: Resolver) -> None:
        self._resolver = resolver
        self._obtain = cache(pythons.obtain)
        self._failures: list[tuple[int, EnvironmentFailed]] = []  # the further it got, the more it says
        self._python = spec.python
        self._wheels = cpu_torch.local_wheels(resolver.installer.sources) if cpu_torch.is_wanted() else []
        self._asked = Problem(
            series="", date=spec.as_of, requirements=requirements, preferences=spec.preferences
        )
        if spec.versions == "latest":
            unpinned = tuple(map(without_pin, requirements))
            self._python = None
            self._asked = Problem(series="", date=None, requirements=unpinned)
        elif spec.versions == "strictly-dated":  # a local file has no date, so it would pass for any
            excluded = tuple(f"torch!={wheel.version}" for wheel in self._wheels)
            self._asked, self._wheels = replace(self._asked, constraints=excluded), []

    def best(self) -> Solution:
        solution = self._nearest()
        # Before Python 3.12 every environment had setuptools, so packages use pkg_resources undeclared.
        if Version(solution.python.series) < Version("3.12") and "setuptools" not in solution.releases:
            problem = replace(solution.problem, requirements=(Requirement("setuptools<81"),))
            with suppress(Unsatisfiable):
                return replace(
                    solution, releases=solution.releases | self._resolver.alone(problem, solution.python)
                )
        return solution

    def _nearest(self) -> Solution:
        names_torch = any(each.name == "torch" for each in self._asked.requirements)
        if names_torch and (solution := self._with_local_torch()):
            return solution
        solution = next(filter(None, map(self._solve, self._problems())), None)
        if solution is None:
            raise next(iter(self._resolver.unbuilt.values()), max(self._failures, key=itemgetter(0))[1])
        if "torch" not in solution.releases or not cpu_torch.is_wanted():
            return solution
        return (
            self._with_cpu_builds(solution) or (None if names_torch else self._with_local_torch()) or solution
        )

    def _problems(self) -> Iterator[Problem]:
        """At the date, then at the first date that each Python had wheels, then with no date."""
        date = self._asked.date
        order = pythons.candidates(self._python, date)
        rounds: list[list[tuple[str, str | None]]] = [[(series, date) for series in order]]
        if date is not None:
            rounds.append([(series, day) for series, day in pythons.SUPPORTED_FROM.items() if day > date])
            rounds.append([(series, None) for series in order])
        for choices in rounds:
            loosened = []
            for series, day in choices:
                try:
                    problem = self._resolver.loosened_to_wheels(replace(self._asked, series=series, date=day))
                except Unsatisfiable as failure:
                    self._failures.append((0, failure))
                    continue
                if problem.requirements == self._asked.requirements:
                    yield problem
                else:
                    loosened.append(problem)
            yield from sorted(loosened, key=self._distance)

    def _distance(self, problem: Problem) -> int:
        pairs = zip(self._asked.requirements, problem.requirements, strict=True)
        return sum(loosenings(asked).index(given) for asked, given in pairs)

    def _solve(self, problem: Problem) -> Solution | None:
        python = self._obtain(problem.series)
        if python is None:
            message = f"Python {problem.series} is not on this machine, and conda-forge did not supply it."
            self._failures.append((1, EnvironmentFailed(message)))
            return None
        try:
            return Solution(python, problem, self._resolver.solve(problem, python))
        except Unsatisfiable as failure:
            for each in self._asked.requirements:
                if f"Because {each.name} was not found in the" in str(failure) and not each.marker:
                    message = f"No package index offers {each.name}: check the name, and the index's login."
                    raise EnvironmentFailed(message, failure.output) from None
            self._failures.append((2, failure))
            return None

    def _with_cpu_builds(self, solution: Solution) -> Solution | None:
        """The same versions, built without CUDA."""
        family = [solution.releases[name] for name in cpu_torch.FAMILY[:3] if name in solution.releases]
        builds = {
            each.name: f"{each.name}=={Version(each.version).public}+cpu" for each in family if each.version
        }
        others = [each for each in solution.releases.values() if each.name not in builds]
        problem = replace(
            solution.problem,
            requirements=(
                *(with_bounds(each, "") for each in solution.problem.requirements if each.name not in builds),
                *map(Requirement, builds.values()),
            ),
            constraints=tuple(each.requirement for each in others if not each.address),
            undated=frozenset(solution.releases),
            links=cpu_torch.makers_pages(self._resolver.installer.sources, list(builds)),
        )
        with suppress(EnvironmentFailed):
            return Solution(solution.python, problem, self._resolver.exactly(problem, solution.python))
        return None

    def _with_local_torch(self) -> Solution | None:
        """A CPU build that is at hand, with the rest as near to the date as its Python allows."""
        for wheel in self._wheels:
            with suppress(Unsatisfiable):
                solution = self._solve(self._around(wheel))
                if solution and _is_one_build(solution.releases):
                    return solution
        self._failures.clear()
        return None

    def _around(self, wheel: cpu_torch.LocalWheel) -> Problem:
        asked = self._asked
        date = asked.date and max(asked.date, pythons.SUPPORTED_FROM.get(wheel.series, asked.date))
        names = {each.name for each in asked.requirements}
        companions = [each for each in cpu_torch.COMPANIONS if each.name in names]
        replaced = [Requirement("torch"), *companions]
        kept = [each for each in asked.requirements if all(each.name != other.name for other in replaced)]
        problem = replace(
            asked,
            series=wheel.series,
            date=date,
            requirements=(*kept, *replaced),
            preferences=asked.preferences if date == asked.date else (),
        )
        needed = [each for each in [*wheel.requirements(), *companions] if each.specifier]
        too_new = [each for each in needed if not self._exists(each, problem)]
        oldest_accepted = [
            f"{each.name}<={bound.version}"
            for each in too_new
            for bound in each.specifier
            if bound.operator == ">="
        ]
        constraints = (f"torch=={wheel.version}", *oldest_accepted)
        undated = frozenset(each.name for each in too_new)
        return self._resolver.loosened_to_wheels(replace(problem, undated=undated, constraints=constraints))

    def _exists(self, requirement: Requirement, problem: Problem) -> bool:
        with suppress(Unsatisfiable):
            self._resolver.alone(replace(problem, requirements=(requirement,)), self._resolver.own_python)
            return True
        return False


def _is_one_build(releases: Releases) -> bool:
    """The index's torchvision does not load beside another build of torch."""
    return all(
        (releases[name].version or "").endswith("+cpu") for name in cpu_torch.FAMILY if name in releases
    )
