"""Events a second through the bus and the log, beside AutoGen's gRPC runtime, `eventsourcing` and SQLite.

    pip install . eventsourcing 'autogen-ext[grpc]'     (in an environment of its own)
    python benchmarks/log_throughput.py [--events 20000] [--rounds 3]

Every contender gets the same bodies, of over 400 bytes. The rounds are interleaved, and medians shown.

- Delivery: one publisher sends each event as a message of its own, without waiting for the one before.
  Knockout's clock stops when a subscriber has them all, through NATS, the recorder, DuckDB and NATS again.
  AutoGen's stops when an agent in a second runtime has them all, through its host; it stores nothing.
- Appending: from new event objects to durable commits of 1,000. Only Knockout chains hashes.
- Replay: from the file to decoded events applied to a state. Knockout also verifies its chain.
"""

import asyncio
import os
import socket
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import aclosing, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec
import psutil
from autogen_core import (
    DefaultTopicId,
    MessageContext,
    RoutedAgent,
    default_subscription,
    message_handler,
    try_get_known_serializers_for_type,
)
from autogen_ext.runtimes.grpc import GrpcWorkerAgentRuntime, GrpcWorkerAgentRuntimeHost
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate
from eventsourcing.domain import event as aggregate_event

from knockout.eventstore.bus.jetstream import JetStreamBus
from knockout.eventstore.codec import wrap
from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import Log, seal
from knockout.eventstore.reader import stream_events
from knockout.schemas import events as e
from knockout.schemas.envelope import Event, Proposal
from knockout.schemas.recipe import Recipe, Revision
from knockout.schemas.request import Settings, Source
from knockout.schemas.runs import Reading
from knockout.services.nats_server import find_nats_server, private_server
from knockout.services.recorder import Recorder
from knockout.services.replay.integrity import fold_verified

BATCH = 1000
PATIENCE_SECONDS = 300
REVISION = Revision("0" * 40, ())
REQUEST = e.StudyRequested(settings=Settings(), source=Source(name="x", revision=REVISION), format_version=1)
READING = Reading(name="test accuracy", value=96.66, text="test accuracy: 96.66")
Times = dict[tuple[str, str], list[tuple[float, float]]]  # by task and contender: wall, processor


def result(number: int) -> e.RunFinished:
    return e.RunFinished(run=f"{number:020}", readings=(READING,), seconds=1.5, output="0" * 64)


def request(number: int) -> e.RunRequested:
    recipe = Recipe(revision=REVISION, command="python train.py")
    fields: dict[str, Any] = {"preload": None, "timeout": 60, "memory": None}
    return e.RunRequested(run=f"{number:020}", purpose="screen", patch="x", seed=0, recipe=recipe, **fields)


def said(body: e.Body, position: object) -> Event:
    return wrap(body, study="s", service="executor", cause=None, position=position)


@contextmanager
def timed(times: Times, task: str, contender: str) -> Iterator[None]:
    start, used = time.perf_counter(), processor_seconds()
    yield
    times[task, contender].append((time.perf_counter() - start, processor_seconds() - used))


def processor_seconds() -> float:
    """This process's and the NATS server's."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


async def deliver_with_knockout(folder: Path, count: int, times: Times) -> None:
    program = find_nats_server()
    assert program, "nats-server is not installed"
    async with asyncio.timeout(PATIENCE_SECONDS), private_server(program) as url:
        publisher, own, subscriber = [await JetStreamBus.connect(url) for _ in range(3)]
        async with Recorder.open(StudyFolder(folder), own, lambda *_: None) as recorder:
            recorder.commit([said(REQUEST, "request")])
            recording = asyncio.create_task(recorder.record())
            async with aclosing(subscriber.feed()) as feed:
                await anext(feed)
                await publisher.propose(Proposal((said(e.CostEstimated(runs=count, seconds=0), "ready"),)))
                await anext(feed)
                # The recorder admits a result only for a run that was requested.
                recorder.commit([said(request(n), ("asked", n)) for n in range(count)])

                async def publish() -> None:
                    for start in range(0, count, BATCH):
                        numbers = range(start, start + BATCH)
                        await asyncio.gather(
                            *(publisher.propose(Proposal((said(result(n), n),))) for n in numbers)
                        )

                with timed(times, "deliver", "Knockout"):
                    publishing, heard = asyncio.create_task(publish()), 0
                    while heard < count:
                        heard += len(await anext(feed))
                await publishing
            assert recorder.study and recorder.study.runs_made == count
            await publisher.propose(Proposal((said(e.StudyEnded(status="finished"), "end"),)))
            await recording
        for bus in (publisher, own, subscriber):
            await bus.close()


@dataclass
class Message:
    body: dict[str, Any]


async def deliver_with_autogen(count: int, times: Times) -> None:
    heard: list[Message] = []
    complete = asyncio.Event()

    @default_subscription
    class Listener(RoutedAgent):
        @message_handler
        async def hear(self, message: Message, ctx: MessageContext) -> None:
            heard.append(message)
            if len(heard) == count:
                complete.set()

    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    host = GrpcWorkerAgentRuntimeHost(address)
    host.start()
    publisher, subscriber = GrpcWorkerAgentRuntime(address), GrpcWorkerAgentRuntime(address)
    for runtime in (publisher, subscriber):
        runtime.add_message_serializer(try_get_known_serializers_for_type(Message))
        await runtime.start()
    await Listener.register(subscriber, "listener", lambda: Listener("listens"))
    with timed(times, "deliver", "AutoGen gRPC"):
        for number in range(count):
            await publisher.publish_message(Message(msgspec.to_builtins(result(number))), DefaultTopicId())
        await asyncio.wait_for(complete.wait(), PATIENCE_SECONDS)
    for runtime in (publisher, subscriber):
        await runtime.stop()
    await host.stop(grace=0)


def store_with_knockout(folder: Path, count: int, times: Times) -> None:
    # A result needs its request before it, so here all three stores hold the two in turn.
    with closing(Log(StudyFolder(folder).log)) as log:
        log.append([last := seal(said(REQUEST, "request"), 1, "")])
        with timed(times, "append", "Knockout"):
            for batch in batches(count):
                log.append([last := seal(said(body, last.seq), last.seq + 1, last.hash) for body in batch])
    with timed(times, "replay", "Knockout"):
        study = fold_verified(stream_events(StudyFolder(folder)))
    assert study.runs_made == count // 2


def batches(count: int) -> Iterator[list[e.Body]]:
    for start in range(0, count, BATCH):
        yield [(result if n % 2 else request)(n // 2) for n in range(start, start + BATCH)]


class Runs(Aggregate):
    def __init__(self) -> None:
        self.runs: dict[str, dict[str, Any]] = {}

    @aggregate_event("Heard")
    def hear(self, body: dict[str, Any]) -> None:
        self.runs[body["run"]] = body


def store_with_eventsourcing(folder: Path, count: int, times: Times) -> None:
    settings = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / "library.db")}
    application, runs = Application(env=settings), Runs()
    application.save(runs)
    with timed(times, "append", "eventsourcing"):
        for batch in batches(count):
            for body in batch:
                runs.hear(msgspec.to_builtins(body))
            application.save(runs)
    with timed(times, "replay", "eventsourcing"):
        replayed = application.repository.get(runs.id)
    assert len(replayed.runs) == count // 2
    application.close()


def store_with_sqlite(folder: Path, count: int, times: Times) -> None:
    with closing(sqlite3.connect(folder / "plain.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE events (seq INTEGER PRIMARY KEY, body BLOB)")
        with timed(times, "append", "plain SQLite"):
            for batch in batches(count):
                rows = [(msgspec.json.encode(body),) for body in batch]
                database.executemany("INSERT INTO events (body) VALUES (?)", rows)
                database.commit()
        with timed(times, "replay", "plain SQLite"):
            stored = database.execute("SELECT body FROM events ORDER BY seq")
            runs = {body["run"]: body for body in (msgspec.json.decode(text) for (text,) in stored)}
    assert len(runs) == count // 2


def fsync_milliseconds() -> float:
    with tempfile.TemporaryFile(buffering=0) as file:
        start = time.perf_counter()
        for _ in range(50):
            file.write(b"x")
            os.fsync(file.fileno())
    return (time.perf_counter() - start) * 1000 / 50


@click.command(help=__doc__)
@click.option("--events", "count", type=click.IntRange(min=BATCH), default=20_000)
@click.option("--rounds", type=click.IntRange(min=1), default=3)
def main(count: int, rounds: int) -> None:
    count -= count % BATCH
    times: Times = defaultdict(list)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as delivered, tempfile.TemporaryDirectory() as stored:
            asyncio.run(deliver_with_knockout(Path(delivered), count, times))
            asyncio.run(deliver_with_autogen(count, times))
            for store in (store_with_knockout, store_with_eventsourcing, store_with_sqlite):
                store(Path(stored), count, times)
    rates = {
        key: [count / statistics.median(seconds) for seconds in zip(*rounds, strict=True)]
        for key, rounds in times.items()
    }
    print("Events a second, and Knockout's ratio to each: by the clock, then by processor time")
    for (task, contender), theirs in sorted(rates.items()):
        pairs = zip(theirs, rates[task, "Knockout"], strict=True)
        print(f"{task:<8} {contender:<14}", *(f"{rate:>10,.0f} {ours / rate:5.2f}x" for rate, ours in pairs))
    print(
        f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}, fsync {fsync_milliseconds():.1f} ms"
    )


if __name__ == "__main__":
    main()
