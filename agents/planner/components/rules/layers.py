"""Activations, dropout and normalisation: skipped, since they keep their input's shape."""

import ast
from collections.abc import Iterator

from knockout.agents.planner.components.candidate import Candidate
from knockout.agents.planner.components.flow import Flow, Step
from knockout.agents.planner.components.source import Code
from knockout.agents.planner.components.vocabulary import RESHAPES, SPLITS, layer_kind
from knockout.schemas.components import Target
from knockout.schemas.trace import Shape

PRIORS = {"activation": 0.6, "normalisation": 0.5, "dropout": 0.4}
WEIGHTED = ("Linear", "Conv")


def called_layers(flow: Flow) -> Iterator[Candidate]:
    for code, steps in flow.by_site.items():
        active = [step for step in steps if not step.value.unchanged]
        found = layer_kind(active[0].callee) if active else None
        slot = passing_slot(steps)
        if not found or slot is None or not all(step.in_model for step in active):
            continue
        kind, name = found
        inputs = [step.operand(slot) for step in active]
        on_data = not any(each and each.learned for each in inputs)
        if kind == "activation" and (on_data or not all(_is_hidden(step, step.callee) for step in active)):
            continue
        if name == "normalisation" and on_data:
            continue  # a preprocessing step
        if name == "dropout" and on_data:
            name = "edge dropout" if all(each and each.is_square for each in inputs) else "input dropout"
        target = code.target(code.operand(slot))
        yield _layer(kind, name, code, target, active)


def sequential_layers(flow: Flow) -> Iterator[Candidate]:
    for steps in flow.by_site.values():
        for step in {each.value.layers: each for each in steps}.values():
            layers = [flow.source.code(key) for key in step.value.layers]
            callees = [flow.visits[code].callee if code in flow.visits else "" for code in layers]
            last_weighted = max((i for i, c in enumerate(callees) if c.startswith(WEIGHTED)), default=-1)
            for rank, (code, callee) in enumerate(zip(layers, callees, strict=True)):
                found = layer_kind(callee)
                identity = code and _identity(code)
                if not (code and found and identity):
                    continue
                kind, name = found
                if kind == "activation" and rank > last_weighted and not _is_hidden(step, callee):
                    continue
                rates = flow.visits[code].constants
                if kind == "dropout" and rates.get("0", rates.get("p")) == 0:
                    continue
                yield _layer(kind, name, code, code.target(value=identity), [step])


def passing_slot(steps: list[Step]) -> str | None:
    """The operand that could stand for the call's result at every evaluation of its site."""
    code = steps[0].code
    if code is None or not isinstance(code.node, ast.Call) or steps[0].value.part:
        return None
    for slot, _ in steps[0].operands:
        if code.operand(slot) and all(_passes(step, slot) for step in steps):
            return slot
    return None


def multiplies(step: Step) -> bool:
    """Whether it is used as a gate."""
    for user in step.users:
        if user.inner or user.callee in RESHAPES | SPLITS or isinstance(user.node, ast.Subscript):
            if multiplies(user):
                return True
        elif user.does(ast.Mult) and len(user.operands) == 2:
            return True
    return False


def _passes(step: Step, slot: str) -> bool:
    given = [each for name, each in step.operands if name == slot]
    assert step.code
    if len(given) != 1 or isinstance(step.code.operand(slot), ast.List | ast.Tuple | ast.Dict):
        return False
    same = _may_match(given[0].shape, step.shape) and given[0].value.package == step.value.package
    return same and not given[0].value.parameter and step.descends_from(given[0])


def _may_match(one: Shape | None, other: Shape | None) -> bool:
    """A static graph may not know its sizes yet."""
    if one is None or other is None:
        return True
    return len(one) == len(other) and all(a == b or None in (a, b) for a, b in zip(one, other, strict=True))


def _is_hidden(step: Step, callee: str) -> bool:
    """An activation with no weights after it sets the output's range, which the loss relies on."""
    positive = callee.lower() in ("sigmoid", "softplus")
    return step.before_weights and not (positive and multiplies(step))


def _identity(code: Code) -> str | None:
    bound = code.file.imported
    return "nn.Identity()" if "nn" in bound else "torch.nn.Identity()" if "torch" in bound else None


def _layer(kind: str, name: str, code: Code, target: Target, steps: list[Step]) -> Candidate:
    assert isinstance(code.node, ast.Call)
    return Candidate(
        name=name,
        kind=kind,
        operator="skip-call",
        change=f"skip {ast.unparse(code.node.func)}",
        prior=PRIORS[kind],
        targets=[target],
        scope=code.scope,
        steps=steps,
    )
