"""Loss terms that cannot move a parameter, at any point of training."""

import ast

from knockout.agents.planner.components.candidate import Candidate
from knockout.agents.planner.components.flow import Flow, Step

FLAT = {"detach", "sign", "argmax", "argmin", "round", "floor", "ceil", "long", "int", "stop_gradient"}


def is_gradient_free(flow: Flow, candidate: Candidate) -> bool:
    """And no branch or schedule is seen to read the loss's value, which the term still changes."""
    if candidate.operator != "drop-loss-term" or any(map(_passes_gradient, candidate.steps)):
        return False
    watchers = (visit.callee for _, _, visit in flow.calls())
    tests = (code.parent for code in flow.visits if isinstance(code.parent, ast.Compare))
    return not any("Plateau" in name or "Stopping" in name for name in watchers) and not any(
        "loss" in ast.unparse(test).lower() for test in tests
    )


def _passes_gradient(term: Step) -> bool:
    seen, stack = {term}, [term]
    while stack:
        step = stack.pop()
        if step.learned and (step.inner or step.callee not in FLAT):
            learned = [each for each in step.parents if each.learned]
            if step.value.weights or not learned:
                return True
            stack += [each for each in learned if each not in seen]
            seen.update(learned)
    return False
