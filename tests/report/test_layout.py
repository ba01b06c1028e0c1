from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from knockout.eventstore.projections.graph import Graph
from knockout.ops.report.axis import Axis
from knockout.ops.report.graph import BOX_HEIGHT, draw
from knockout.schemas.components import Component, Edge, Site
from knockout.schemas.followups import Dose

SIZES = st.just(0.0) | st.floats(1e-12, 1e49)
NODES = st.sampled_from("abcdefg")
EDGES = st.builds(Edge, st.sampled_from(["feeds", "contains"]), NODES, NODES)


def estimate(effect, margin=0.0):
    return Dose(factor=2, effect=effect, interval=(effect - margin, effect + margin), runs=1)


def graph(edges):
    site = Site("model.py", 1, 0, 1, 1)
    return Graph({name: Component(id=name, name=name, kind="term", site=site) for name in "abcdefg"}, edges)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(SIZES, st.sampled_from([-1, 1]), SIZES), max_size=6), SIZES)
def test_an_axis_keeps_order_and_shows_the_band(rows, band):
    axis = Axis.of_effects([estimate(size * sign, margin) for size, sign, margin in rows], band)
    spots = [axis.at(value) for value in sorted(size * sign for size, sign, _ in rows)]
    assert all(0 < left <= right < 1 for left, right in pairwise(spots))
    assert not band or axis.at(band) - axis.at(-band) > 0.08
    assert (0, "0") in axis.ticks()
    assert len(axis.ticks()) >= 2


def test_an_axis_is_linear_until_that_hides_the_small_effects():
    assert Axis.of_effects([estimate(-5), estimate(1)], 1).knee is None
    assert Axis.of_effects([estimate(-40), estimate(1)], 1).knee == 1
    assert Axis.of_effects([estimate(1e30)], 1).cuts_off([estimate(1e30)])


def test_many_seeds_are_thinned_but_keep_their_extremes():
    spots = Axis(0, 1000).spots([None, 0, *[500] * 999, 1000])
    assert len(spots) < 50
    assert (spots[0], spots[-1]) == (Axis(0, 1).at(0), Axis(0, 1).at(1))


@settings(derandomize=True, deadline=None)
@given(st.sets(EDGES, max_size=14))
def test_any_graph_shows_each_component_once_with_its_label_clear(edges):
    drawing = draw(graph(edges))
    assert sorted(each.id for each in [*(b.component for b in drawing.boxes), *drawing.apart]) == [*"abcdefg"]
    assert all(abs(one.y - other.y) >= BOX_HEIGHT for one, other in combinations(drawing.boxes, 2))
    assert len(drawing.arrows) == sum(edge.kind == "feeds" for edge in edges)


def test_a_container_stands_between_what_feeds_its_parts_and_what_it_feeds():
    drawing = draw(graph({Edge("feeds", "d", "c"), Edge("contains", "b", "c"), Edge("feeds", "b", "a")}))
    assert [box.component.id for box in drawing.boxes] == [*"dbca"]
    _, outer, inner, _ = drawing.boxes
    assert outer.y < inner.y < inner.y + inner.height < outer.y + outer.height
