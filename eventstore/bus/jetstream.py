"""The bus on NATS JetStream: three streams and an object store, shared by all studies on a server."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from typing import Self, TypeVar
from urllib.parse import urlsplit

import msgspec
import nats
import nats.errors
import nats.js.errors
import structlog
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import ConsumerConfig, RetentionPolicy
from nats.js.object_store import ObjectStore

from knockout.eventstore.bus import BusError
from knockout.schemas.envelope import SUBJECT, Event, Proposal
from knockout.schemas.recipe import BlobId

FEED, INBOX, WORK = "knockout", "knockout-inbox", "knockout-work"  # each is a stream and its subjects' root
LEASE_SECONDS = 15.0

_EVENT, _PROPOSAL = msgspec.json.Decoder(Event), msgspec.json.Decoder(Proposal)
_log = structlog.get_logger()
T = TypeVar("T")


class JetStreamBus:
    def __init__(self, client: Client, blobs: ObjectStore) -> None:
        self._client, self._blobs = client, blobs
        self._js = client.jetstream(timeout=30)
        self._work: JetStreamContext.PullSubscription | None = None
        self._claiming = asyncio.Lock()

    @classmethod
    async def connect(cls, url: str) -> Self:
        address = urlsplit(url if "://" in url else f"nats://{url}").netloc.rpartition("@")[2]
        failures: list[Exception] = []

        async def note(error: Exception) -> None:
            failures[:] = [error]

        client = Client()
        try:
            await client.connect(url, error_cb=note, max_reconnect_attempts=1, reconnect_time_wait=1)
            client.options["max_reconnect_attempts"] = -1  # a first failure is a typo; a later one, an outage
            js = client.jetstream()
            await js.add_stream(name=FEED, subjects=[f"{FEED}.>"])
            for queue in (INBOX, WORK):
                await js.add_stream(name=queue, subjects=[f"{queue}.*"], retention=RetentionPolicy.WORK_QUEUE)
            return cls(client, await js.create_object_store("knockout-blobs"))
        except (nats.js.errors.ServiceUnavailableError, nats.errors.NoRespondersError) as error:
            await client.close()
            raise BusError(f"NATS at {address} has no JetStream. Start it with `nats-server -js`.") from error
        except (nats.errors.Error, OSError) as error:
            cause = failures[0] if failures else error
            raise BusError(f"Cannot use NATS at {address}: {cause}. Check the address and token.") from error

    async def propose(self, proposal: Proposal) -> None:
        await self._js.publish(f"{INBOX}.{proposal.events[0].study}", msgspec.json.encode(proposal))
        _honour_cancellation()

    async def proposals(self, study: str) -> AsyncGenerator[list[Proposal]]:
        name = f"recorder-{study}"
        # A new consumer gets what the last one left unacknowledged at once, without waiting out its lease.
        with contextlib.suppress(nats.js.errors.NotFoundError):
            await self._js.delete_consumer(INBOX, name)
        arrived: asyncio.Queue[Msg] = asyncio.Queue()
        subscription = await self._js.subscribe(
            f"{INBOX}.{study}", cb=arrived.put, durable=name, stream=INBOX, manual_ack=True
        )
        try:
            while True:
                messages = await _take_all(arrived)
                yield _decode_all(_PROPOSAL, messages)
                for message in messages[:-1]:
                    await message.ack()
                await messages[-1].ack_sync(timeout=30)
        finally:
            await self._leave(subscription)

    async def publish(self, events: Sequence[Event]) -> None:
        acknowledgements = [
            await self._js.publish_async(
                SUBJECT.format(study=event.study, service=event.service, type=event.type),
                msgspec.json.encode(event),
            )
            for event in events
        ]
        await asyncio.wait_for(asyncio.gather(*acknowledgements), 60)

    async def feed(self) -> AsyncGenerator[list[Event]]:
        arrived: asyncio.Queue[Msg] = asyncio.Queue()
        subscription = await self._js.subscribe(
            f"{FEED}.>", cb=arrived.put, stream=FEED, ordered_consumer=True
        )
        try:
            while True:
                yield _decode_all(_EVENT, await _take_all(arrived))
        finally:
            await self._leave(subscription)

    async def enqueue(self, event: Event) -> None:
        await self._js.publish(f"{WORK}.{event.study}", msgspec.json.encode(event))

    async def claim(self) -> "_Claim":
        async with self._claiming:  # one pull at a time, so that no request waits in this process's buffer
            if self._work is None:
                config = ConsumerConfig(ack_wait=LEASE_SECONDS, max_ack_pending=-1)
                self._work = await self._js.pull_subscribe(f"{WORK}.*", "executors", WORK, config)
            while True:
                _honour_cancellation()
                with contextlib.suppress(TimeoutError):
                    (message,) = await self._work.fetch(1, timeout=5)
                    return _Claim(message)

    async def forget(self, study: str) -> None:
        await self._js.purge_stream(FEED, subject=f"{FEED}.{study}.>")
        await self._js.purge_stream(WORK, subject=f"{WORK}.{study}")

    async def put_blob(self, blob: BlobId, content: bytes) -> None:
        try:
            await self._blobs.get_info(blob)
        except nats.js.errors.NotFoundError:
            await self._blobs.put(blob, content)

    async def get_blob(self, blob: BlobId) -> bytes:
        try:
            return (await self._blobs.get(blob)).data or b""
        except nats.js.errors.NotFoundError:
            raise KeyError(blob) from None

    async def close(self) -> None:
        await self._client.close()

    async def _leave(self, subscription: JetStreamContext.PushSubscription) -> None:
        if self._client.is_connected:
            await subscription.unsubscribe()


class _Claim:
    """Renews its lease for as long as this process lives and the run goes on."""

    def __init__(self, message: Msg) -> None:
        self.event = _EVENT.decode(message.data)
        self._message = message
        self._heartbeat = asyncio.create_task(self._renew())

    async def done(self) -> None:
        self._heartbeat.cancel()
        await self._message.ack()

    async def release(self) -> None:
        self._heartbeat.cancel()
        await self._message.nak()

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            await self._message.in_progress()


def _honour_cancellation() -> None:
    """The client waits with asyncio.wait_for, which in 3.11 drops a cancellation that meets a reply."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError


async def _take_all(arrived: asyncio.Queue[Msg]) -> list[Msg]:
    _honour_cancellation()
    return [await arrived.get(), *(arrived.get_nowait() for _ in range(arrived.qsize()))]


def _decode_all(decoder: msgspec.json.Decoder[T], messages: list[Msg]) -> list[T]:
    decoded = []
    for message in messages:
        try:
            decoded.append(decoder.decode(message.data))
        except msgspec.DecodeError as error:
            _log.warning("malformed message ignored", subject=message.subject, error=str(error))
    return decoded
