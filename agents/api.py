"""All that a plug-in imports. See docs/extending.md."""

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.programs.errors import Error
from knockout.agents.sampler.outlook import Outlook
from knockout.agents.workspace import Workspace
from knockout.eventstore.projections.study import Study
from knockout.schemas.components import Component, Hypothesis, Site, Target
from knockout.schemas.events import Body, HypothesesProposed

__all__ = [
    "Body",
    "Case",
    "Component",
    "Error",
    "Fix",
    "HypothesesProposed",
    "Hypothesis",
    "Outlook",
    "Site",
    "Study",
    "Target",
    "Workspace",
]
