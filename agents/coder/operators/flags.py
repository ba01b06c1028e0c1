"""A change of flags, written into the script so that it is a patch like any other."""

from collections.abc import Sequence

import libcst as cst
import libcst.matchers as m

from knockout.schemas.components import Target

_MUST_COME_FIRST = m.SimpleStatementLine([m.Expr(m.SimpleString()) | m.ImportFrom(m.Name("__future__"))])


def add_arguments(content: bytes, targets: Sequence[Target]) -> bytes:
    module = cst.parse_module(content)
    body = list(module.body)
    place = next((i for i, each in enumerate(body) if not m.matches(each, _MUST_COME_FIRST)), len(body))
    body.insert(
        place, cst.parse_statement(f"import sys; sys.argv += {targets[0].value}", module.config_for_parsing)
    )
    return module.with_changes(body=body).bytes
