"""Training that stops only when a person stops it."""

import ast
import re
from collections.abc import Iterator

from msgspec.structs import replace

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.coder.repairs.source import Source
from knockout.agents.programs.shell import splice

# One more than a round number, so that an evaluation made every so many steps is the last thing to happen.
STEPS, EPOCHS = 2001, 21
_LIMIT = re.compile(r"(max|n|num|total|train)?_?(train_?)?(?P<unit>step|iter|iteration|update|epoch)s?")


def endless_training(case: Case) -> Iterator[Fix]:
    if not case.traced("endless"):
        return
    for step, program in case.steps:
        options = program.options(step.arguments)
        for key, flag in program.flags.items():
            limit = _LIMIT.fullmatch(key)
            unset = re.fullmatch(r"-\d+|0|inf", options.get(key, "0"))
            end = step.spans[-1]
            if (
                limit
                and unset
                and not flag.switch
                and case.recipe.command[slice(*end)].strip("'\"") == step.words[-1]
            ):
                bound = f"{flag.name} {EPOCHS if limit['unit'] == 'epoch' else STEPS}"
                recipe = replace(
                    case.recipe, command=splice(case.recipe.command, (end[1], end[1]), f" {bound}")
                )
                yield Fix(
                    "experiment-changed",
                    f"Training never ends by itself, so stop it with {bound}",
                    recipe=recipe,
                )
    reason = (
        f"Training never ends by itself, so stop it after {STEPS} steps, or {EPOCHS} passes over the data"
    )
    yield Fix("experiment-changed", reason, case.patch(_bound_loops))


def _bound_loops(source: Source) -> None:
    defined = {each.name: ast.unparse(each) for each in source.find(ast.FunctionDef)}
    for loop in (*source.find(ast.While), *source.find(ast.For)):
        body = ast.unparse(loop)
        called = "\n".join(code for name, code in defined.items() if f"{name}(" in body)
        if "yield" in body or not re.search(r"\.backward\(|\.step\(|\.fit\(|apply_gradients", body + called):
            continue
        passes = (
            EPOCHS if re.search(r"(?m)^\s+for .* in .*(loader|batch|data)", body + called, re.I) else STEPS
        )
        if isinstance(loop, ast.While) and ast.unparse(loop.test) in ("True", "1"):
            start = source.span(loop)[0]
            source.replace((start, start + len("while")), "for _ in")
            source.replace(loop.test, f"range({passes})")
        elif isinstance(loop, ast.For) and re.search(r"\b(count|cycle)\(", source.code(loop.iter)):
            source.replace(
                loop.iter, f"itertools.islice({source.code(loop.iter)}, {passes})", "import itertools"
            )
