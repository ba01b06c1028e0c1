"""The process that lives in a sandbox between runs.

It starts each run's shell. If it was given modules to import, it also forks whenever the run calls `python`,
so that the run starts with them loaded. It never imports the repository's code.
"""

import array
import contextlib
import ctypes
import gc
import importlib
import json
import marshal
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from typing import Any, Dict, List, NamedTuple, Optional, Set

from . import boot, invocation
from .client import COLD

_PR_SET_CHILD_SUBREAPER = 36
_SHARED_FOLDERS = ("/tmp", "/dev/shm")
# Variables that interpreters and libraries read as they load, too early for a fork to change.
_READ_AT_IMPORT = (
    "PYTHON",
    "LD_",
    "OMP_",
    "MKL_",
    "OPENBLAS_",
    "TORCH",
    "TF_",
    "KERAS_",
    "JAX_",
    "XLA_",
    "MPL",
)


class Call(NamedTuple):
    arguments: List[str]
    folder: str
    variables: Dict[str, str]
    streams: List[int]

    @property
    def python_path(self) -> List[str]:
        entries = self.variables.get("PYTHONPATH", "").split(os.pathsep)
        return [os.path.abspath(entry) for entry in entries if entry]


def main() -> None:
    del sys.path[0]
    call = Parent(json.loads(sys.stdin.readline())).serve()
    for number, stream in enumerate(call.streams):
        os.dup2(stream, number)
        os.close(stream)
    # Libraries may have set variables as they loaded; the caller's own go on top.
    os.environ.update(call.variables)
    sys.path[0:0] = [entry for entry in call.python_path if entry not in sys.path]
    sys.path_importer_cache.clear()
    boot.start(warm=True)
    invocation.run_as_main(call.arguments)


class Parent:
    def __init__(self, settings: Dict[str, Any]) -> None:
        self._variables = dict(os.environ)
        self._answers = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        if sys.platform == "linux":  # orphans stay under this process, where the executor can find them
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind("socket")
        self._listener.listen(16)
        for name in settings["preload"]:
            with contextlib.suppress(
                Exception, SystemExit
            ):  # the run will then import it, or fail, by itself
                importlib.import_module(name)
        self._loaded = {name.split(".")[0] for name in sys.modules}
        self._shared = {f: set(os.listdir(f)) for f in _SHARED_FOLDERS if settings["confined"]}
        self._shell: Optional[subprocess.Popen[bytes]] = None
        self._forks: Dict[int, socket.socket] = {}
        if hasattr(gc, "freeze"):  # so that collections in a fork do not copy every page
            gc.freeze()

    def serve(self) -> Call:
        """Returns only in a fork, with what it should run."""
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._answer({"pid": os.getpid()})
        while True:
            ready = select.select([0, woken, self._listener.fileno()], [], [])[0]
            if woken in ready:
                os.read(woken, 4096)
                self._reap()
            if 0 in ready:
                self._start_shell(sys.stdin.readline())
            if self._listener.fileno() in ready:
                call = self._fork(self._listener.accept()[0])
                if call:
                    signal.set_wakeup_fd(-1)
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    os.close(woken)
                    os.close(wake)
                    return call

    def _answer(self, message: Dict[str, int]) -> None:
        print(json.dumps(message), file=self._answers, flush=True)

    def _start_shell(self, line: str) -> None:
        if not line:  # the executor is gone
            os.killpg(0, signal.SIGKILL)
        order = json.loads(line)
        for folder, original in self._shared.items():
            for path in (os.path.join(folder, name) for name in set(os.listdir(folder)) - original):
                shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
        with open(order["output"], "ab") as output:
            self._shell = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", order["command"]],
                cwd=order["root"],
                env=dict(self._variables, **order["variables"]),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
                if self._shell and pid == self._shell.pid:
                    self._shell.returncode, self._shell = code, None
                    self._answer({"status": code})
                elif pid in self._forks:
                    with self._forks.pop(pid) as caller, contextlib.suppress(OSError):
                        caller.sendall(str(code).encode())

    def _fork(self, caller: socket.socket) -> Optional[Call]:
        call = _receive(caller)
        os.chdir(call.folder)
        arguments = invocation.understood(call.arguments)
        if arguments is None or not self._would_be_the_same(call, arguments):
            with caller:
                caller.sendall(COLD)
        else:
            pid = os.fork()
            if pid == 0:
                for held in (caller, self._listener, *self._forks.values()):
                    held.close()
                self._answers.close()
                return call._replace(arguments=arguments)
            self._forks[pid] = caller
        for stream in call.streams:
            os.close(stream)
        return None

    def _would_be_the_same(self, call: Call, arguments: List[str]) -> bool:
        for name in {*call.variables, *self._variables} - {"PYTHONPATH"}:
            if name.startswith(_READ_AT_IMPORT) and call.variables.get(name) != self._variables.get(name):
                return False
        added = [invocation.first_path(arguments), *(p for p in call.python_path if p not in sys.path)]
        return not any(_importable(folder) & self._loaded - {"__main__"} for folder in added)


def _receive(caller: socket.socket) -> Call:
    streams = array.array("i")
    streams.frombytes(caller.recvmsg(1, socket.CMSG_SPACE(3 * streams.itemsize))[1][0][2])
    with caller.makefile("rb") as message:
        arguments, folder, variables = marshal.loads(message.read())
    return Call(arguments, folder, variables, list(streams))


def _importable(folder: str) -> Set[str]:
    """The modules that a folder would put in place of installed ones."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    packages = {name for name in names if os.path.isfile(os.path.join(folder, name, "__init__.py"))}
    return packages | {name[:-3] for name in names if name.endswith(".py")}
