"""Changes a value in a YAML or JSON file, and keeps its comments and layout."""

import codecs
import itertools
from collections.abc import Sequence

from knockout.schemas.components import Target


def set_configuration(content: bytes, targets: Sequence[Target]) -> bytes:
    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    text = content.decode(encoding)
    starts = [0, *itertools.accumulate(map(len, text.splitlines(keepends=True)))]
    for target in sorted(targets, reverse=True):
        start, end = starts[target.line - 1] + target.column, starts[target.end_line - 1] + target.end_column
        # A list on the lines below its key may be level with the key, where no plain value may stand.
        before = text[:start].rstrip()
        before = f"{before} " if text[start] == "-" and before.endswith(":") else text[:start]
        text = before + target.value + text[end:]
    return text.encode(encoding)
