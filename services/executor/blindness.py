"""Whether a traced model still sees its input. One that does not can only predict a constant."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from knockout.schemas.trace import Trace

CONSTANTS = ("zeros", "ones", "zeros_like", "ones_like", "new_zeros", "new_ones")


def is_blind(traces: Iterable[msgspec.Raw]) -> bool:
    trained = []
    for raw in traces:
        with suppress(msgspec.DecodeError):
            trace = msgspec.json.decode(raw, type=Trace)
            trained += [trace] if any(role == "loss" for role, _ in trace.roots) else []
    return bool(trained) and not any(map(_sees_input, trained))


def _sees_input(trace: Trace) -> bool:
    parameters = {value.id for value in trace.values if value.parameter}
    data: set[int] = set()
    for value in trace.values:
        parents = {number for _, number in value.operands} if value.inner is None else {value.inner}
        visit = trace.sites.get(value.site or "")
        zeroed = visit and not visit.callee and 0 in visit.constants.values()
        if value.parameter or value.callee in CONSTANTS or zeroed or (parents and not parents & data):
            continue
        if parents and (value.weights or parents & parameters):
            return True
        data.add(value.id)
    return False
