"""Operators that weaken or replace a part, where the others remove it."""

import libcst as cst

from knockout.agents.coder.operators.editing import Place, at_each_target, atom, bracketed, code


@at_each_target
def mean_part(place: Place) -> cst.CSTNode:
    """Over every axis, since the first is not always the batch's."""
    return cst.parse_expression(f"(lambda part: part.mean().expand_as(part))({code(place.node)})")


@at_each_target
def noise_part(place: Place) -> cst.CSTNode:
    return cst.parse_expression(f"(lambda part: part.new_empty(part.shape).normal_())({code(place.node)})")


@at_each_target
def halve_kept(place: Place) -> cst.CSTNode:
    assert place.kept
    return bracketed(cst.BinaryOperation(cst.Float("0.5"), cst.Multiply(), atom(place.kept)))


@at_each_target
def freeze(place: Place) -> cst.CSTNode:
    """A PyTorch module keeps its initial weights."""
    return cst.parse_expression(f"{code(atom(place.node))}.requires_grad_(False)")


@at_each_target
def scale(place: Place) -> cst.CSTNode:
    return cst.BinaryOperation(cst.parse_expression(place.value), cst.Multiply(), atom(place.node))
