"""A policy scores the patches that deserve another run. The highest runs next; none ends exploring."""

from collections.abc import Callable

from knockout.agents import plugins
from knockout.agents.sampler.outlook import Outlook
from knockout.agents.sampler.policies import boundary, ucb

Policy = Callable[[Outlook], dict[str, float]]

POLICIES: dict[str, Policy] = {"boundary": boundary.score, "ucb": ucb.score}


def check_name(name: str) -> None:
    if name not in (names := [*POLICIES, *plugins.installed("samplers")]):
        raise ValueError(f"There is no sampler {name!r}. Choose from: {', '.join(names)}.")
