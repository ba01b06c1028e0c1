"""The conformance suite: every test runs on the embedded bus and on a real NATS server."""

import asyncio
import random
from contextlib import aclosing

import pytest
from made_events import note

from knockout.eventstore.bus import BusError
from knockout.eventstore.bus.jetstream import JetStreamBus
from knockout.schemas.envelope import Proposal


async def take(batches, count):
    taken = []
    async with asyncio.timeout(20):
        while len(taken) < count:
            taken += await anext(batches)
    return taken


async def test_the_feed_gives_every_follower_the_past_and_the_future_in_order(bus):
    events = [note(key, study=f"s{key % 3}") for key in range(300)]
    async with aclosing(bus.feed()) as early, aclosing(bus.feed()) as late:
        await bus.publish(events[:100])
        seen = await take(early, 100)
        await bus.publish(events[100:])
        assert seen + await take(early, 200) == events
        assert await take(late, 300) == events


async def test_a_recorder_gets_only_its_own_study_s_proposals(bus):
    mine = [Proposal((note(key),), ("blob",)) for key in range(5)]
    for proposal in (Proposal((note(0, study="other"),)), *mine):
        await bus.propose(proposal)
    async with aclosing(bus.proposals("s1")) as inbox:
        assert await take(inbox, 5) == mine


async def test_proposals_come_again_until_the_next_batch_is_asked_for(bus):
    first, second = Proposal((note(1),)), Proposal((note(2),))
    await bus.propose(first)
    async with aclosing(bus.proposals("s1")) as dying:
        assert await take(dying, 1) == [first]
    async with aclosing(bus.proposals("s1")) as successor:
        assert await take(successor, 1) == [first]
        await bus.propose(second)
        assert await take(successor, 1) == [second]
    async with aclosing(bus.proposals("s1")) as third:
        assert await take(third, 1) == [second]


async def test_each_run_goes_to_one_executor_in_the_order_queued(bus):
    events = [note(key) for key in range(20)]
    for each in events:
        await bus.enqueue(each)
    claims = await asyncio.wait_for(asyncio.gather(*(bus.claim() for _ in events)), 20)
    assert [claim.event for claim in claims] == events
    for claim in claims:
        await claim.done()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(bus.claim(), 0.3)


async def test_a_released_run_is_offered_again(bus):
    await bus.enqueue(queued := note(1))
    await (await bus.claim()).release()
    again = await asyncio.wait_for(bus.claim(), 10)
    assert again.event == queued
    await again.done()


async def test_forgetting_a_study_leaves_the_others(bus):
    gone, kept = note(1), note(2, study="other")
    await bus.publish([gone, kept])
    for each in (gone, kept):
        await bus.enqueue(each)
    await bus.forget("s1")
    async with aclosing(bus.feed()) as feed:
        assert await take(feed, 1) == [kept]
    claim = await bus.claim()
    assert claim.event == kept
    await claim.done()


@pytest.mark.parametrize("size", [0, 10, 9 * 2**20])
async def test_blobs_of_any_size_come_back_whole(bus, size):
    content = random.Random(size).randbytes(size)
    for _ in range(2):
        await bus.put_blob("name", content)
    assert await bus.get_blob("name") == content
    with pytest.raises(KeyError):
        await bus.get_blob("absent")


async def test_a_wrong_token_is_refused_without_being_shown(nats_url):
    with pytest.raises(BusError, match="Authorization") as refusal:
        await JetStreamBus.connect(f"nats://not-the-token@{nats_url.rpartition('@')[2]}")
    assert "not-the-token" not in str(refusal.value)
