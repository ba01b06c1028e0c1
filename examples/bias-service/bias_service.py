"""Asks whether a model's linear layers need their biases."""

import ast

from knockout.agents.api import Body, Component, HypothesesProposed, Hypothesis, Study, Target, Workspace


class LinearLayersCounted(Body, frozen=True):
    layers: int


def decide(study: Study, workspace: Workspace) -> list[Body]:
    if not (study.recipe and study.graph.found) or study.said(LinearLayersCounted):
        return []
    files = workspace.files(study.recipe.revision)
    sites = tuple(
        Target(path, call.lineno, call.col_offset, call.end_lineno, call.end_col_offset, value="bias=False")
        for path in sorted({each.site.file for each in study.graph.components.values()})
        for call in (ast.walk(ast.parse(files[path])) if path.endswith(".py") else ())
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("nn.Linear")
        if len(call.args) == 2 and not call.keywords
    )
    if not sites:
        return [LinearLayersCounted(0)]
    biases = Component(id="biases", name="linear biases", kind="setting", site=sites[0])
    test = Hypothesis(id="biases", component="biases", operator="add-keyword", sites=sites, prior=0.2)
    return [LinearLayersCounted(len(sites)), HypothesesProposed(components=(biases,), hypotheses=(test,))]
