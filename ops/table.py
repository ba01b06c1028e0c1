"""Findings as a table, and numbers at the precision that their noise supports."""

import math
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from knockout.ops.terminal import printable
from knockout.schemas.findings import Baseline, Finding

_COLOURS = {"needed": "green", "harmful": "yellow", "breaks": "red", "negligible": "dim", "inert": "dim"}


def number(value: float, baseline: Baseline, *, signed: bool = False) -> str:
    scale = min(filter(None, (baseline.sd, abs(baseline.mean) / 100)), default=1.0)
    decimals = max(0, 1 - math.floor(math.log10(max(scale, abs(baseline.mean) / 1000))))
    sign = "+" if signed else ""
    return f"{value:{sign}.{decimals}f}" if decimals <= 6 and abs(value) < 1e7 else f"{value:{sign}.3e}"


def findings_table(findings: Sequence[Finding], baseline: Baseline) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("Component", overflow="fold")
    table.add_column("Change", overflow="fold")
    for heading in ("Effect", "95% interval", "Runs"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    for finding in findings:
        ends = [number(end, baseline, signed=True) for end in finding.interval or ()]
        place = f"{finding.file}:{finding.line} " if finding.file else ""
        table.add_row(
            Text(printable(finding.component)),
            Text(printable(place + finding.change)),
            "" if finding.effect is None else number(finding.effect, baseline, signed=True),
            Text(f"[{', '.join(ends)}]" if ends else ""),
            str(finding.runs),
            Text(finding.verdict, _COLOURS.get(finding.verdict, "")),
        )
    return table
