"""Sandboxes. Paths are the same inside and outside, so a sandbox only decides what is visible."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from knockout.services.conda import install_program

# Settings that numerical libraries need to work on this machine. Nothing else is inherited.
INHERITED = ("LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys/devices/system", "/sys/fs/cgroup")
_ETC = ("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group", "fonts", "localtime")
_INDEX_SETTINGS = ("pip.conf", ".condarc")  # in an environment, where they can hold a token
_ETC_FOR_NAMES = ("hosts", "nsswitch.conf")
_ETC_FOR_NETWORK = ("resolv.conf", "ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust")


class SandboxUnavailable(Exception):
    """The message says what to do on this platform."""


@dataclass(frozen=True)
class Access:
    """What a command may touch besides the system's own programs and libraries."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    network: bool = False


class Sandbox(Protocol):
    enforces_access: bool

    def wrap(self, command: list[str], access: Access) -> list[str]:
        """The command that runs `command` confined. The caller sets its variables and folder."""


def inherited_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in INHERITED if name in os.environ}


class NoSandbox:
    enforces_access = False

    def wrap(self, command: list[str], access: Access) -> list[str]:
        return command


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    enforces_access = True

    def wrap(self, command: list[str], access: Access) -> list[str]:
        etc = _ETC + _ETC_FOR_NAMES + (_ETC_FOR_NETWORK if access.network else ())
        words = [self.program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        words += ["--share-net"] if access.network else []
        words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for system in (*_SYSTEM, *(f"/etc/{name}" for name in etc)):
            words += ["--ro-bind-try", system, system]
        for device in sorted(Path("/dev").glob("nvidia*")):
            words += ["--dev-bind", str(device), str(device)]
        binds = [(path, "--ro-bind") for path in access.read] + [(path, "--bind") for path in access.write]
        for path, bind in sorted(binds):  # parents first, so that none hides a child
            words += [bind, str(path), str(path)]
        for settings in (path / name for path in access.read for name in _INDEX_SETTINGS):
            words += ["--ro-bind", os.devnull, str(settings)] if settings.is_file() else []
        return [*words, "--remount-ro", "/", "--", *command]


def open_sandbox(name: str) -> Sandbox:
    """The named sandbox, once it has been seen to work here."""
    if name == "none":
        return NoSandbox()
    unconfined = "pass --sandbox none to run the repository's code with all your own rights"
    if os.uname().sysname != "Linux":
        raise SandboxUnavailable(f"bubblewrap needs Linux. Use a Linux machine or VM, or {unconfined}.")
    program = shutil.which("bwrap") or install_program("bubblewrap", "bwrap")
    if program is None:
        raise SandboxUnavailable(
            f"bubblewrap is not installed. Install the bubblewrap package, or {unconfined}."
        )
    sandbox = Bubblewrap(str(program))
    trial = subprocess.run(sandbox.wrap(["true"], Access()), capture_output=True, text=True, cwd="/")
    if trial.returncode:
        raise SandboxUnavailable(
            f"bubblewrap cannot start here ({trial.stderr.strip()}). "
            f"Ask the administrator to allow unprivileged user namespaces, or {unconfined}."
        )
    return sandbox
