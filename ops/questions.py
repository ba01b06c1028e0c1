"""Puts the agents' questions to the user, where there is a terminal to ask in."""

import asyncio
import sys

import msgspec

from knockout.eventstore.bus import Bus
from knockout.ops.progress import Progress
from knockout.ops.terminal import tell
from knockout.schemas.envelope import Event, Proposal
from knockout.schemas.events import QuestionAnswered, QuestionAsked
from knockout.services.runtime import reacting


async def answer_questions(asked: asyncio.Queue[Event], bus: Bus, progress: Progress) -> None:
    while True:
        event = await asked.get()
        question = msgspec.json.decode(event.body, type=QuestionAsked)
        choice = None
        if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
            with progress.paused():
                choice = await _ask(question)
        with reacting("user", event.study, event) as reaction:
            answer = QuestionAnswered(key=question.key, choice=choice)
            await bus.propose(Proposal(reaction.events([answer], key="answer")))


async def _ask(question: QuestionAsked) -> str | None:
    numbered = {str(number): choice for number, choice in enumerate(question.choices, 1)}
    tell("\n".join([question.text, *(f"  {number}. {choice}" for number, choice in numbered.items())]))
    while line := await _read_line():
        typed = line.strip().lower()
        matches = [choice for number, choice in numbered.items() if typed in (number, choice)]
        matches = matches or [choice for choice in question.choices if typed and choice.startswith(typed)]
        if len(matches) == 1:
            return matches[0]
        tell(f"Type a number from 1 to {len(numbered)}.")
    return None


async def _read_line() -> str:
    # Not in a thread, which Ctrl-C could not cancel.
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline()
