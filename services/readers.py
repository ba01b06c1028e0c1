"""Serves a live study's committed events to other processes, which cannot open its log."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

import msgspec

from knockout.eventstore.folder import StudyFolder
from knockout.schemas.envelope import Event
from knockout.services.scratch import scratch_folder

_PAGE = 2048  # events: about a millisecond of the recorder's time


@asynccontextmanager
async def serving_readers(folder: StudyFolder, events: Sequence[Event]) -> AsyncIterator[None]:
    """A reader sends the last sequence number that it has, on one line, and gets the next events as JSON."""
    connections: set[asyncio.StreamWriter] = set()

    async def answer(request: asyncio.StreamReader, reply: asyncio.StreamWriter) -> None:
        connections.add(reply)
        with suppress(ConnectionError, ValueError):
            after = int(await request.readline())
            reply.write(msgspec.json.encode(events[after : after + _PAGE]))
        reply.close()
        with suppress(ConnectionError):
            await reply.wait_closed()
        connections.remove(reply)

    # A socket's path is limited to about 100 bytes.
    with scratch_folder(
        Path("/tmp") if len(os.fsencode(os.path.realpath(gettempdir()))) > 60 else None
    ) as scratch:
        async with await asyncio.start_unix_server(answer, scratch / "log"):
            folder.socket.unlink(missing_ok=True)
            folder.socket.symlink_to(scratch / "log")
            try:
                yield
            finally:
                folder.socket.unlink(missing_ok=True)
                for stalled in connections:
                    stalled.transport.abort()
