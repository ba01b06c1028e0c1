"""Shares the start of a run, its loading and preparing of data, with later runs of the same seed.

When a run makes its first optimiser, it leaves behind a sleeping copy of itself, turned back into the
baseline. A later run is forked from that copy if its patch can be swapped in. Otherwise it starts afresh.
"""

import ctypes
import io
import json
import os
import random
import socket
import stat
import sys
import time
from types import CodeType, FrameType
from typing import Any, Dict, Iterator, Optional, Set

from . import boot, calls, seeds, swap, witness
from .client import PREFIX_VARIABLE, REFUSED

SLEEPER = "knockout-prefix"  # the copy's process name, by which the executor spares it
SHORTEST = 0.25  # seconds: a quicker prefix is not worth its memory

_PR_SET_NAME = 15
_NOT_WORTH_IT = "no-prefix"


def watch(call: calls.Call, folder: str) -> None:
    """Called in a fork of the warm parent, just before the script. Sockets are in `folder`."""
    wanted = PREFIX_VARIABLE in call.variables and sys.platform == "linux"
    if wanted and _is_first_step(call) and not os.path.exists(os.path.join(folder, _NOT_WORTH_IT)):
        witness.before_training(_Prefix(call, folder).end)


class _Prefix:
    def __init__(self, call: calls.Call, folder: str) -> None:
        self._call, self._folder = call, folder
        self._root = _run_of(call)["root"]
        self._began, self._files, self._paths = time.time(), _open_files(), dict(_paths(folder))
        self._printed_before = os.fstat(1).st_size
        called: Dict[int, CodeType] = {}

        def note(frame: FrameType, event: str, argument: Any) -> None:
            called[id(frame.f_code)] = frame.f_code

        self._called, self._note = called, note
        witness.watch_reads()
        sys.settrace(note)

    def end(self) -> None:
        watched = sys.gettrace() is self._note
        sys.settrace(None)
        made = {path: mark for path, mark in _paths(self._folder) if self._paths.get(path, 0) != mark}
        if not (watched and self._can_be_copied(made) and time.time() - self._began > SHORTEST):
            open(os.path.join(self._folder, _NOT_WORTH_IT), "w").close()
            return
        self._entered = set(map(swap.key_of, self._called.values()))
        self._ran = {
            *witness.loaded_files(self._root),
            *witness.within(self._root, {k[0] for k in self._entered}),
        }
        self._read_as_text = set(witness.opened_files(self._root))
        to_baseline = self._plan(self._call, reverse=True)
        if to_baseline is None:
            return
        with open("/proc/self/fd/1", "rb") as output:
            printed = output.read()[self._printed_before :]
        state, lineage = random.getstate(), seeds.lineage()  # a fork changes both
        listener = calls.listen(os.path.join(self._folder, self._call.variables[PREFIX_VARIABLE]))
        if _fork_sleeper():
            swap.apply(to_baseline)
            self._sleep(listener)
            for path in made:
                os.makedirs(path, exist_ok=True)
            os.chdir(self._call.folder)
            sys.stdout.buffer.write(printed)
            random.setstate(state)
        seeds.restore_lineage(lineage)
        listener.close()

    def _can_be_copied(self, made: Dict[str, Optional[int]]) -> bool:
        """A fork would lose threads, and share open files, which a GPU is too. Folders can be made again."""
        output = os.fstat(1)
        return (
            len(os.listdir("/proc/self/task")) == 1
            and _open_files() == self._files
            and all(mark is None for mark in made.values())
            and all(map(os.path.lexists, self._paths))
            and stat.S_ISREG(output.st_mode)
            and os.path.samestat(output, os.fstat(2))
            and sys.stdout is sys.__stdout__
            and os.getcwd() == self._call.folder  # or relative paths of code would name other files
        )

    def _sleep(self, listener: socket.socket) -> None:
        """Returns only in a fork, which is then the caller's run."""
        while True:
            with listener.accept()[0] as caller:
                call = calls.receive(caller)
                same = _is_first_step(call) and _identity(call) == _identity(self._call)
                to_patch = self._plan(call, reverse=False) if same else None
                pid = None if to_patch is None else os.fork()
                if pid == 0:
                    _name_process("python")
                    swap.apply(to_patch or [])
                    calls.take_streams(call)
                    boot.take_over(_run_of(call))
                    return
                calls.drop_streams(call)
                caller.sendall(str(calls.exit_code(os.waitpid(pid, 0)[1])).encode() if pid else REFUSED)

    def _plan(self, call: calls.Call, reverse: bool) -> Optional[swap.Swap]:
        whole = []
        for name, original in _run_of(call)["originals"].items():
            if name in self._read_as_text or not name.endswith(".py"):
                return None
            if name in self._ran:  # any other is read from the worktree when its time comes
                path = os.path.join(self._root, name)
                versions = [_read(original), _read(path)]
                part = swap.plan(path, versions[reverse], versions[not reverse], self._entered)
                if part is None:
                    return None
                whole += part
        return whole


def _fork_sleeper() -> bool:
    """True in the copy. It is forked twice, so that the run never finds it among its children."""
    pid = os.fork()
    if pid:
        os.waitpid(pid, 0)
        return False
    _name_process(SLEEPER)
    if os.fork():
        os._exit(0)
    return True


def _run_of(call: calls.Call) -> Dict[str, Any]:
    run: Dict[str, Any] = json.loads(call.variables[boot.RUN_VARIABLE])
    return run


def _identity(call: calls.Call) -> object:
    variables = {name: value for name, value in call.variables.items() if name != boot.RUN_VARIABLE}
    return call.arguments, call.folder, variables


def _is_first_step(call: calls.Call) -> bool:
    """A later step reads what a patched earlier one wrote."""
    return not boot.earlier_reports(_run_of(call))


def _paths(folder: str) -> Iterator[Any]:
    """What a run could write to, with each file's time and None for a folder."""
    tops = [os.path.join(folder, name) for name in ("work", "home", "tmp")]
    for top in tops:
        for parent, _, names in os.walk(top):
            yield parent, None
            for path in (os.path.join(parent, name) for name in names):
                yield path, os.lstat(path).st_mtime_ns
    for shared in boot.SHARED_FOLDERS:
        for name in os.listdir(shared):
            yield os.path.join(shared, name), 1


def _open_files() -> Set[str]:
    return set(os.listdir("/proc/self/fd"))


def _read(path: str) -> bytes:
    with io.FileIO(path) as file:
        return file.read()


def _name_process(name: str) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_NAME, name.encode())
