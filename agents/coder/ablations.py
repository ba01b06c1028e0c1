"""Writes each hypothesis as one commit on the revision that reproduced."""

import textwrap
from collections.abc import Mapping

from knockout.agents.coder.operators import OPERATORS
from knockout.agents.workspace import Workspace
from knockout.eventstore.projections.study import Study
from knockout.schemas.components import Hypothesis, Patch
from knockout.schemas.events import PatchesWritten

LONGEST_CHANGE = 60


def write_patches(study: Study, workspace: Workspace) -> PatchesWritten:
    assert study.recipe is not None
    base, graph = study.recipe.revision, study.graph
    files = workspace.files(base)
    diffs = {patch.diff for patch in graph.patches.values()}
    patches = []
    for hypothesis in graph.hypotheses.values():
        edits = {} if hypothesis.id in graph.patches else _edits(hypothesis, files)
        if not edits:
            continue
        change = textwrap.shorten(hypothesis.change, LONGEST_CHANGE, placeholder=" ...")
        name = graph.components[hypothesis.component].name
        revision = workspace.commit(base, edits, f"Knock out {name}: {change}")
        diff = workspace.store(workspace.diff(base, revision))
        if diff not in diffs:
            diffs.add(diff)
            patches.append(
                Patch(
                    id=hypothesis.id,
                    component=hypothesis.component,
                    operator=hypothesis.operator,
                    change=change,
                    prior=hypothesis.prior,
                    revision=revision,
                    diff=diff,
                )
            )
    return PatchesWritten(patches=tuple(patches))


def _edits(hypothesis: Hypothesis, files: Mapping[str, bytes]) -> dict[str, bytes]:
    operator = OPERATORS[hypothesis.operator]
    edits = {}
    for path in sorted({target.file for target in hypothesis.sites}):
        content = operator(files[path], [target for target in hypothesis.sites if target.file == path])
        if content != files[path]:
            edits[path] = content
    return edits
