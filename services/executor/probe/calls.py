"""A call of `python` by a run, as a process that may fork for it receives it from the client."""

import array
import marshal
import os
import socket
from typing import Dict, List, NamedTuple


class Call(NamedTuple):
    arguments: List[str]
    folder: str
    variables: Dict[str, str]
    streams: List[int]


def receive(caller: socket.socket) -> Call:
    streams = array.array("i")
    streams.frombytes(caller.recvmsg(1, socket.CMSG_SPACE(3 * streams.itemsize))[1][0][2])
    with caller.makefile("rb") as message:
        arguments, folder, variables = marshal.loads(message.read())
    return Call(arguments, folder, variables, list(streams))


def take_streams(call: Call) -> None:
    for number, stream in enumerate(call.streams):
        os.dup2(stream, number)
    drop_streams(call)


def drop_streams(call: Call) -> None:
    for stream in call.streams:
        os.close(stream)


def exit_code(status: int) -> int:
    """As a shell would give it."""
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


def listen(path: str) -> socket.socket:
    listener, start = socket.socket(socket.AF_UNIX), os.getcwd()
    os.chdir(os.path.dirname(path))  # a socket's path is limited to about 100 bytes
    if os.path.exists(path):
        os.unlink(path)
    listener.bind(os.path.basename(path))
    os.chdir(start)
    listener.listen(16)
    return listener
