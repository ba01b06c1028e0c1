"""What is printed when a study ends."""

import shlex

from rich.table import Table
from rich.text import Text

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.projections.study import Study
from knockout.ops.table import findings_table, number
from knockout.ops.terminal import clock, printable, result_console, tell
from knockout.schemas.findings import Baseline

_OUTPUT_LINES = 15
_ALTERNATIVES = 5
_HEADINGS = {
    "reproduced": "Reproduced",
    "differs": "Differs",
    "not-comparable": "Measured",
    "no-claim": "Measured",
}


def print_summary(study: Study, folder: StudyFolder) -> None:
    console = result_console()
    path = shlex.quote(str(folder.path))

    def say(text: str) -> None:
        console.print(printable(text), soft_wrap=True)

    for repair in study.repairs:
        if repair.kind == "experiment-changed":
            say(f"Experiment changed: {repair.reason}")
    if study.baseline:
        say(_baseline_line(study.baseline, len(study.repairs)))
        if study.baseline.claim_source:
            say(f"  Claim: {study.baseline.claim_source}")
        if study.baseline.reason:
            say(f"  {study.baseline.reason}")
    if study.ranking and study.ranking.findings:
        console.print()
        console.print(findings_table(study.ranking.findings, study.ranking.baseline))
        console.print()
        for finding in study.ranking.findings:
            if finding.note and finding.verdict != "inert":
                say(f"  {finding.component}: {finding.note}")
    elif study.settings.goal == "plan" and study.estimate:
        console.print(_plan_table(study))
        cost = f"at most {study.estimate.runs} runs and {clock(study.estimate.seconds)}"
        say(f"The study would take {cost}. Run it with: knockout resume {path}")
    if study.conclusion and study.settings.goal == "run":
        say("\n".join([study.conclusion.summary, *(f"  - {doubt}" for doubt in study.conclusion.doubts)]))
    if (
        study.plan
        and study.plan.alternatives
        and (study.settings.goal != "run" or study.status != "finished")
    ):
        say("Other experiments, for --cmd:")
        for other in study.plan.alternatives[:_ALTERNATIVES]:
            say(
                "  "
                + (
                    other.command
                    if other.folder == "."
                    else f"cd {shlex.quote(other.folder)} && {other.command}"
                )
            )
    say(f"{study.runs_made} runs, {clock(study.elapsed)}. Result: {folder.path / 'result.json'}")
    if study.status == "interrupted":
        tell(f"Interrupted: {study.reason} Go on with: knockout resume {path}")
    elif study.status != "finished":
        _tell_last_output(study, folder)
        tell(f"{study.status.capitalize()}: {study.reason}")


def _baseline_line(baseline: Baseline, repairs: int) -> str:
    line = f"{_HEADINGS[baseline.verdict]}: {baseline.metric} {number(baseline.mean, baseline)}"
    line += (
        " (1 seed)"
        if baseline.sd is None
        else f" ± {number(baseline.sd, baseline)} ({len(baseline.values)} seeds)"
    )
    line += "." if baseline.claim is None else f"; the claim is {baseline.claim:g}."
    return line + (f" {repairs} repair{'s' * (repairs > 1)}." if repairs else "")


def _plan_table(study: Study) -> Table:
    table = Table("Component", "Where", "Change", box=None, pad_edge=False, header_style="bold")
    changes = {patch.component: patch.change for patch in study.graph.patches.values()}
    for component in study.graph.components.values():
        if change := "never runs" if component.dead else changes.get(component.id):
            cells = (component.name, f"{component.site.file}:{component.site.line}", change)
            table.add_row(*(Text(printable(cell)) for cell in cells))
    return table


def _tell_last_output(study: Study, folder: StudyFolder) -> None:
    results = [run.result for run in study.runs.values() if run.result and run.request.recipe == study.recipe]
    last = next((result for result in results if result.failure and result.run not in study.excused), None)
    last = last or (results[-1] if results else None)
    if not study.reproduced and last and last.output:
        lines = folder.load(last.output).decode().splitlines()[-_OUTPUT_LINES:]
        tell(f"The run's output ({folder.blob_path(last.output)})" + (" ends:" if lines else " is empty."))
        for line in lines:
            tell(f"  | {line[:300]}")
