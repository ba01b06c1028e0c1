"""`python` in a warm run: hands its arguments and files to a process that forks, and exits as the fork does.

It starts once for every run, without `site`, so it imports as little as it can.
"""

import _socket
import array
import marshal
import os
import sys

PARENT = "parent"  # its socket's name
PREFIX_VARIABLE = "KNOCKOUT_PREFIX"  # the name of the socket at which a shared prefix may be waiting
REFUSED = b"refused"


def main(folder: str, cold_python: str, arguments: "list[str]") -> None:
    answer = REFUSED
    if PREFIX_VARIABLE in os.environ:
        try:
            answer = _call(folder, os.environ[PREFIX_VARIABLE], arguments)
            del os.environ[PREFIX_VARIABLE]
        except (FileNotFoundError, ConnectionRefusedError):
            pass  # none is waiting, so this run may leave one
    if answer == REFUSED:
        answer = _call(folder, PARENT, arguments)
    if answer == REFUSED:
        os.execv(cold_python, [cold_python, *arguments])
    os._exit(int(answer or 1))


def _call(folder: str, name: str, arguments: "list[str]") -> bytes:
    connection, start = _socket.socket(_socket.AF_UNIX), os.getcwd()
    os.chdir(folder)
    try:
        connection.connect(name)
    finally:
        os.chdir(start)
    connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, array.array("i", [0, 1, 2]))])
    connection.sendall(marshal.dumps((arguments, start, dict(os.environ))))
    connection.shutdown(_socket.SHUT_WR)
    return connection.recv(16)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
