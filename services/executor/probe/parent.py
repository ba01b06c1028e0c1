"""The process that lives in a sandbox between runs.

It starts each run's shell. If it was given modules to import, it also forks whenever the run calls `python`,
so that the run starts with them loaded. It never imports the repository's code.
"""

import contextlib
import ctypes
import gc
import importlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from typing import Any, Dict, List, Optional, Set, Tuple

from . import boot, calls, invocation, leaving, prefix
from .calls import Call
from .client import PARENT, REFUSED

_PR_SET_CHILD_SUBREAPER = 36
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


def main() -> None:
    del sys.path[0]
    folder = os.getcwd()
    leaving.install()
    call, arguments = Parent(json.loads(sys.stdin.readline())).serve()
    calls.take_streams(call)
    # Libraries may have set variables as they loaded; the caller's own go on top.
    os.environ.update(call.variables)
    sys.path[0:0] = [entry for entry in _python_path(call) if entry not in sys.path]
    sys.path_importer_cache.clear()
    boot.start("imports")
    prefix.watch(call, folder)
    leaving.run(lambda: invocation.run_as_main(arguments, boot.compiler()))


class Parent:
    def __init__(self, settings: Dict[str, Any]) -> None:
        self._variables = dict(os.environ)
        self._answers = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        if sys.platform == "linux":  # orphans stay under this process, where the executor can find them
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
        self._listener = calls.listen(os.path.abspath(PARENT))
        for name in settings["preload"]:
            with contextlib.suppress(
                Exception, SystemExit
            ):  # the run will then import it, or fail, by itself
                importlib.import_module(name)
        self._loaded = {name.split(".")[0] for name in sys.modules}
        self._shared = {f: set(os.listdir(f)) for f in boot.SHARED_FOLDERS if settings["confined"]}
        self._shell: Optional[subprocess.Popen[bytes]] = None
        self._forks: Dict[int, socket.socket] = {}
        if hasattr(gc, "freeze"):  # so that collections in a fork do not copy every page
            gc.freeze()

    def serve(self) -> Tuple[Call, List[str]]:
        """Returns only in a fork, with its call and the arguments from the script on."""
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
                forked = self._fork(self._listener.accept()[0])
                if forked:
                    signal.set_wakeup_fd(-1)
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    os.close(woken)
                    os.close(wake)
                    return forked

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
                code = calls.exit_code(status)
                if self._shell and pid == self._shell.pid:
                    self._shell.returncode, self._shell = code, None
                    self._answer({"status": code})
                elif pid in self._forks:
                    with self._forks.pop(pid) as caller, contextlib.suppress(OSError):
                        caller.sendall(str(code).encode())

    def _fork(self, caller: socket.socket) -> Optional[Tuple[Call, List[str]]]:
        call = calls.receive(caller)
        os.chdir(call.folder)
        arguments = invocation.understood(call.arguments)
        if arguments is None or not self._would_be_the_same(call, arguments):
            with caller:
                caller.sendall(REFUSED)
        else:
            pid = os.fork()
            if pid == 0:
                for held in (caller, self._listener, *self._forks.values()):
                    held.close()
                self._answers.close()
                return call, arguments
            self._forks[pid] = caller
        calls.drop_streams(call)
        return None

    def _would_be_the_same(self, call: Call, arguments: List[str]) -> bool:
        for name in {*call.variables, *self._variables} - {"PYTHONPATH"}:
            if name.startswith(_READ_AT_IMPORT) and call.variables.get(name) != self._variables.get(name):
                return False
        added = [invocation.first_path(arguments), *(p for p in _python_path(call) if p not in sys.path)]
        return not any(_importable(folder) & self._loaded - {"__main__"} for folder in added)


def _python_path(call: Call) -> List[str]:
    return [
        os.path.abspath(entry) for entry in call.variables.get("PYTHONPATH", "").split(os.pathsep) if entry
    ]


def _importable(folder: str) -> Set[str]:
    """The modules that a folder would put in place of installed ones."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    packages = {name for name in names if os.path.isfile(os.path.join(folder, name, "__init__.py"))}
    return packages | {name[:-3] for name in names if name.endswith(".py")}
