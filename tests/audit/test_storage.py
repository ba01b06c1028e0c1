import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from made_events import note
from msgspec.structs import replace

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import Log, seal, verified
from knockout.eventstore.reader import read_events

TEXT = st.text() | st.text("\x00\x1d\x1e\x1f'\"\\,")


def stored(events):
    sealed = []
    for event in events:
        sealed.append(seal(event, len(sealed) + 1, sealed[-1].hash if sealed else ""))
    with tempfile.TemporaryDirectory() as path:
        folder = StudyFolder(Path(path))
        with closing(Log(folder.log)) as log:
            log.append(sealed)
        return sealed, list(verified(read_events(folder)))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.tuples(TEXT, st.none() | TEXT, st.sampled_from([0, 1, 120_000])), min_size=1, max_size=9))
def test_any_envelope_comes_back_as_it_went_in(fields):
    event = note(0)
    written, read = stored(
        replace(event, service=text, traceparent=text, cause=cause, time=event.time.replace(microsecond=part))
        for text, cause, part in fields
    )
    assert read == written


def test_a_log_of_several_pages_is_read_whole():
    written, read = stored([note(0)] * 50_000)
    assert read == written
