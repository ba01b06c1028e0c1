import pytest

from knockout.agents.coder.combining import apply_together
from knockout.agents.coder.operators import OPERATORS
from knockout.schemas.components import Site, Target


def change(text, operator, whole, kept=None, value=""):
    def span(part):
        before = text[: text.index(part)].split("\n")
        return "m.py", len(before), len(before[-1]), len(before), len(before[-1]) + len(part)

    return OPERATORS[operator], Target(*span(whole), kept=kept and Site(*span(kept)), value=value)


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_nested_and_neighbouring_changes_all_apply(mark, newline):
    text = "é = drop(relu(norm(x)) + z) * gate(q)\nclip(net)\nrate = 0.5\n"
    changes = [
        change(text, "skip-call", "drop(relu(norm(x)) + z)", "relu(norm(x)) + z"),
        change(text, "set-value", "0.5", value="0"),
        change(text, "skip-call", "norm(x)", "x"),
        change(text, "remove-step", "clip(net)"),
        change(text, "skip-call", "gate(q)", "q"),
        change(text, "skip-call", "relu(norm(x))", "norm(x)"),
    ]
    combined = apply_together((mark + text.replace("\n", newline)).encode(), changes)
    assert combined.decode() == f"{mark}é = (x + z) * q{newline}rate = 0{newline}"


def test_two_arguments_of_one_parser_are_both_set():
    text = "args = parser.parse_args()\n"
    changes = [change(text, "override-argument", "parser.parse_args()", value=v) for v in ("a=0", "b=0")]
    assert set(apply_together(text.encode(), changes).splitlines()[1:]) == {b"args.a = 0", b"args.b = 0"}
