"""Events for tests of the bus, the log and the recorder."""

from knockout.eventstore.codec import wrap
from knockout.schemas import events as e
from knockout.schemas.recipe import Recipe, Revision
from knockout.schemas.request import Settings, Source

REVISION = Revision("0" * 40, ())
REQUEST = e.StudyRequested(
    settings=Settings(), source=Source(name="toy", revision=REVISION), format_version=1
)


def event(body, key=0, *, study="s1", service="test", as_of=None):
    return wrap(body, study=study, service=service, cause=None, position=key, as_of=as_of)


def note(key, study="s1"):
    return event(e.SamplingStopped(reason=str(key)), key, study=study)


def run_request(run):
    recipe = Recipe(revision=REVISION, command="true")
    return e.RunRequested(
        run=run,
        purpose="baseline",
        patch="baseline",
        seed=0,
        recipe=recipe,
        preload=None,
        timeout=1,
        memory=None,
    )
