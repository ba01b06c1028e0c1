"""The component graph: what the model is made of, and the patches that remove each part."""

from dataclasses import dataclass, field

from knockout.schemas.components import Component, Edge, Hypothesis, Patch
from knockout.schemas.events import Body, ComponentsFound, PatchesWritten


@dataclass
class Graph:
    components: dict[str, Component] = field(default_factory=dict)
    edges: set[Edge] = field(default_factory=set)
    hypotheses: dict[str, Hypothesis] = field(default_factory=dict)
    patches: dict[str, Patch] = field(default_factory=dict)
    found: bool = False  # the planner has looked, even if it found nothing
    written: bool = False  # the coder has answered every hypothesis

    def apply(self, body: Body) -> None:
        match body:
            case ComponentsFound():
                self.components |= {each.id: each for each in body.components}
                self.edges.update(body.edges)
                self.hypotheses |= {each.id: each for each in body.hypotheses}
                self.found, self.written = True, False
            case PatchesWritten():
                self.patches |= {each.id: each for each in body.patches}
                self.written = True
