"""When two runs count as having given the same result."""

from knockout.schemas.events import RunFinished
from knockout.schemas.runs import Reading


def reading_of(result: RunFinished, metric: str) -> Reading | None:
    return next((reading for reading in result.readings if reading.name == metric), None)


def outcome(result: RunFinished, metric: str) -> object:
    """Equal for two runs with the same metric and the same trained parameters."""
    reading = reading_of(result, metric)
    return result.failure, result.fingerprint, reading and reading.value
