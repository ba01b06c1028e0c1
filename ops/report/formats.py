"""Every format, by name."""

from collections.abc import Callable, Sequence

from knockout.eventstore.folder import StudyFolder
from knockout.ops.report.page import as_html, as_svg
from knockout.ops.report.record import Record
from knockout.ops.report.tables import as_csv, as_latex, as_markdown
from knockout.schemas.envelope import Event

FORMATS: dict[str, Callable[[Record], str]] = {
    "html": as_html,
    "markdown": as_markdown,
    "csv": as_csv,
    "latex": as_latex,
    "svg": as_svg,
}


def render(form: str, events: Sequence[Event], folder: StudyFolder) -> str:
    return FORMATS[form](Record(events, folder))
