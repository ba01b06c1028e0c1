"""Code that expects a person, a screen or an account."""

import ast
import re
from collections.abc import Iterator

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.coder.repairs.source import Source
from knockout.agents.programs.errors import Error

_DRAWING = (
    r"(plt|pylab|sns|fig\w*|ax\w*(\[.*\])?)\.\w[\w.]*|(\w+\.)*(plot|draw|visuali[sz]e)\w*"
    r"|cv2\.(imshow|waitKey)"
)


def prompt(case: Case, error: Error) -> Iterator[Fix]:
    def skip_pauses(source: Source) -> None:
        for call in source.calls(r"input|breakpoint|i?pdb\.set_trace|(IPython\.)?embed"):
            if isinstance(source.parent(call), ast.Expr):
                source.replace(call, "pass")

    if error.type in ("EOFError", "BdbQuit"):
        yield Fix("behaviour-kept", "Skip the pauses that wait for a key", case.patch(skip_pauses))


def screen(case: Case, error: Error) -> Iterator[Fix]:
    def draw_to_files(source: Source) -> None:
        source.substitute(r"\b((?:matplotlib|mpl)\.use|switch_backend)\(\"~+\"", r'\1("Agg"')

    def no_tex(source: Source) -> None:
        for value in source.find(ast.Constant):
            statement = source.statement_at(value.lineno)
            if value.value is True and statement and "usetex" in source.code(statement):
                source.replace(value, "False")

    if re.search(
        r"Cannot load backend|no display name|\$DISPLAY|named '_?[tT]kinter'|Qt binding", error.text
    ):
        yield Fix("behaviour-kept", "Draw figures without a screen", case.patch(draw_to_files))
    if re.search(r"latex could not be found|No such file or directory: 'latex'", error.text):
        yield Fix("behaviour-kept", "Draw figures without LaTeX", case.patch(no_tex))


def tracker(case: Case, error: Error) -> Iterator[Fix]:
    if "wandb" in error.raised_in and "WANDB_MODE" not in case.recipe.command:
        recipe = case.preceded_by("export WANDB_MODE=disabled")
        yield Fix("environment", "Switch off Weights & Biases, which needs an account", recipe=recipe)


def broken_figure(case: Case, error: Error) -> Iterator[Fix]:
    """A statement that only draws, and whose value nothing uses, cannot have changed the result."""
    for frame in error.frames:

        def skip(source: Source, line: int = frame.line) -> None:
            statement = source.statement_at(line)
            if isinstance(statement, ast.Expr) and statement.value in set(source.calls(_DRAWING)):
                source.replace(statement, "pass")

        yield Fix(
            "behaviour-kept",
            f"Skip the figure that fails at {frame.path}:{frame.line}",
            case.patch(skip, frame.path),
        )
