"""A place for one run at a time: its folders, and the sandboxed parent that starts and forks its runs."""

import asyncio
import os
import shlex
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import psutil

from knockout.schemas.runs import Failure
from knockout.services.executor import probe
from knockout.services.executor.limits import MOST_OUTPUT, Limits, Watch
from knockout.services.executor.processes import descendants, kill_all, trim_sleepers, working
from knockout.services.executor.sandbox import SYSTEM_PATH, Access, Sandbox, inherited_variables
from knockout.services.scratch import remove_tree

PACKAGE = "_knockout_probe"
_START_SECONDS = 600
_THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA")),
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
# By default glibc hands each large tensor back to the kernel, and every step pays to fault it in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**28), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def thread_variables(threads: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))


def install_probe(folder: Path) -> None:
    """With this folder on PYTHONPATH, every Python process starts the probe."""
    shutil.copytree(Path(probe.__file__).parent, folder / PACKAGE)
    (folder / "sitecustomize.py").write_text(
        f"from {PACKAGE} import boot\nboot.install()\nboot.start('cold')\n"
    )


class ParentLost(Exception):
    """The parent ended before its run did. The message is what it printed."""


@dataclass(frozen=True)
class Setup:
    """Runs that agree on all this can share one parent."""

    python: Path
    read: tuple[Path, ...]
    preload: tuple[str, ...] | None  # None for cold runs
    smoke: bool = field(default=False, compare=False)
    network: bool = False


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None  # a limit that was passed
    status: int
    output: bytes
    seconds: float
    peak_memory: int


class Slot:
    def __init__(self, folder: Path, sandbox: Sandbox, threads: int, gpu: str | None) -> None:
        self._sandbox, self.threads, self._gpu = sandbox, threads, gpu
        self._tools, self._inside, self._log = folder / "tools", folder / "inside", folder / "parent.log"
        self.worktree, self.home, self.reports = (self._inside / name for name in ("work", "home", "reports"))
        self._process: asyncio.subprocess.Process | None = None
        self._setup: Setup | None = None
        install_probe(self._tools / "probe")
        (self._tools / "bin").mkdir()

    async def prepare(self, setup: Setup) -> None:
        """Have a parent for this setup, and nothing left of the last run."""
        if self._setup and setup.preload is None:  # a warm parent can start cold runs too
            fits = replace(self._setup, preload=None) == setup
        else:
            fits = self._setup == setup
        if not fits or (self._process and self._process.returncode is not None):
            await self.stop()
            remove_tree(self._inside)
        for folder in (self.home, self.reports, self._inside / "tmp"):
            remove_tree(folder)
            folder.mkdir(parents=True)
        self._write_python(setup)
        if self._process is None:
            await self._start(setup)

    async def run(self, command: str, variables: dict[str, str], limits: Limits) -> Outcome:
        """Run a shell command in the worktree. None of its processes is left afterwards."""
        assert self._process and self._process.stdin
        path = self.reports / "output"
        order = {"command": command, "root": str(self.worktree), "variables": variables, "output": str(path)}
        # Held open from the start, so that the run cannot put a link to some other file in its place.
        with path.open("x+b") as output:
            watch = Watch(self._parent, limits, lambda: os.fstat(output.fileno()).st_size)
            start = time.monotonic()
            self._process.stdin.write(msgspec.json.encode(order) + b"\n")
            ended, breach = asyncio.create_task(self._answer()), asyncio.create_task(watch.breach())
            try:
                await asyncio.wait([ended, breach], return_when=asyncio.FIRST_COMPLETED)
                failure, status = (None, ended.result()["status"]) if ended.done() else (breach.result(), 0)
            except ParentLost as lost:
                failure, status = Failure("crash", f"its parent process was killed {lost}".strip()), 0
            finally:
                ended.cancel()
                breach.cancel()
            seconds = time.monotonic() - start
            if failure or working(self._parent):
                await self.stop()
            else:
                trim_sleepers(self._parent, limits.memory // 4)
            return Outcome(failure, status, output.read(MOST_OUTPUT), seconds, watch.peak_memory)

    async def stop(self) -> None:
        process, self._process, self._setup = self._process, None, None
        if process and process.returncode is None:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                while alive := descendants(parent):
                    kill_all(alive)
                kill_all([parent])
        if process:
            with suppress(ProcessLookupError, PermissionError):  # orphans of a parent that was itself killed
                os.killpg(process.pid, 9)
            await process.wait()

    async def _start(self, setup: Setup) -> None:
        command = [str(setup.python), "-c", f"from {PACKAGE}.parent import main; main()"]
        access = Access(read=(*setup.read, self._tools), write=(self._inside,), network=setup.network)
        with self._log.open("wb") as log:
            self._process = await asyncio.create_subprocess_exec(
                *self._sandbox.wrap(command, access),
                cwd=self._inside,
                env=self._variables(setup),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # Ctrl-C is the executor's to handle, or it would look like a crash
            )
        assert self._process.stdin
        self._parent = psutil.Process(self._process.pid)
        settings = {"preload": setup.preload or (), "confined": self._sandbox.enforces_access}
        self._process.stdin.write(msgspec.json.encode(settings) + b"\n")
        try:
            await asyncio.wait_for(self._answer(), _START_SECONDS)
        except TimeoutError:
            await self.stop()
            raise ParentLost(f"importing its packages took over {_START_SECONDS} s") from None
        # Below the sandbox's own processes.
        chain = [self._parent, *descendants(self._parent)]
        self._parent = next(each for each in chain if each.cmdline()[1:] == command[1:])
        self._setup = setup

    async def _answer(self) -> dict[str, int]:
        assert self._process and self._process.stdout
        if line := await self._process.stdout.readline():
            return msgspec.json.decode(line, type=dict[str, int])
        raise ParentLost(self._log.read_text(errors="replace")[-2000:].strip())

    def _write_python(self, setup: Setup) -> None:
        """What `python` means in a run's command, and in any script that the command calls."""
        probe_folder, programs = self._tools / "probe", self._tools / "bin"
        cold = [
            str(setup.python),
            *(["-c", f"from {PACKAGE}.smoke import main; main()"] if setup.smoke else []),
        ]
        client = [str(probe_folder / PACKAGE / "client.py"), str(self._inside), str(programs / "cold-python")]
        python = cold if setup.preload is None else [str(setup.python), "-S", "-E", *client]
        start = f'#!/bin/sh\nexport PYTHONPATH={shlex.quote(str(probe_folder))}:"$PYTHONPATH"\n'
        for name, words in {"python": python, "python3": python, "cold-python": cold}.items():
            (programs / name).write_text(f'{start}exec {shlex.join(words)} "$@"\n')
            (programs / name).chmod(0o755)

    def _variables(self, setup: Setup) -> dict[str, str]:
        return {
            "LANG": "C.UTF-8",
            **inherited_variables(),
            **_KEEP_FREED_MEMORY,
            **thread_variables(self.threads),
            **({"CUDA_VISIBLE_DEVICES": self._gpu} if self._gpu else {}),
            "PATH": f"{self._tools / 'bin'}:{setup.python.parent}:{SYSTEM_PATH}",
            "HOME": str(self.home),
            "TMPDIR": str(self._inside / "tmp"),
            "PYTHONPATH": str(self._tools / "probe"),
            "PYTHONHASHSEED": "0",
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONIOENCODING": "utf-8",
            "MPLBACKEND": "Agg",
            "MPLCONFIGDIR": str(self._inside / "matplotlib"),
        }

    def python_path(self, roots: list[str]) -> str:
        return os.pathsep.join(map(str, [self._tools / "probe", *(self.worktree / root for root in roots)]))
