"""How a solution departs from what was asked for, in plain words."""

from collections.abc import Iterable

from packaging.requirements import Requirement

from knockout.schemas.recipe import Environment
from knockout.services.executor.environment.pythons import allows
from knockout.services.executor.environment.search import Solution


def departures(
    spec: Environment,
    requirements: tuple[Requirement, ...],
    solution: Solution,
    unbuilt: Iterable[tuple[str, str]],
) -> tuple[str, ...]:
    problem, series, notes = solution.problem, solution.python.series, []
    torch = solution.releases.get("torch")
    if torch and f"torch=={torch.version}" in problem.constraints:
        notes.append(f"Uses torch {torch.version}, the CPU build at hand, whatever the repository's date.")
    if not allows(spec.python, series):
        notes.append(f"Uses Python {series}, though the repository names {spec.python}.")
    if spec.as_of and problem.date is None:
        notes.append(f"Uses the latest releases, not those of {spec.as_of}.")
    elif spec.as_of and problem.date != spec.as_of:
        notes.append(
            f"Uses releases as of {problem.date}, not {spec.as_of}, to have wheels for Python {series}."
        )
    for asked in requirements:
        given = solution.releases.get(asked.name)
        applies = not asked.marker or asked.marker.evaluate({"python_version": series})
        if (
            applies
            and given
            and given.version
            and not asked.specifier.contains(given.version, prereleases=True)
        ):
            notes.append(f"Uses {asked.name} {given.version} in place of {asked.name}{asked.specifier}.")
    for failed_on, name in unbuilt:
        if given := solution.releases.get(name):
            notes.append(
                f"Uses {name} {given.version}, as the first choice did not build on Python {failed_on}."
            )
    return tuple(notes)
