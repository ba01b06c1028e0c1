"""Logging and tracing, set up once for a process."""

import logging
import os
import sys

import structlog
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider


def set_up_telemetry(default_level: int) -> None:
    """KNOCKOUT_LOG=debug, info or warning overrides the level."""
    level = logging.getLevelNamesMapping().get(os.environ.get("KNOCKOUT_LOG", "").upper(), default_level)
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
    trace.set_tracer_provider(TracerProvider(resource=Resource.create({"service.name": "knockout"})))
