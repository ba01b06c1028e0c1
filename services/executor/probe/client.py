"""`python` in a warm run: hands its arguments and files to the warm parent, and exits as the fork does.

It starts once for every run, without `site`, so it imports as little as it can.
"""

import _socket
import array
import marshal
import os
import sys

COLD = b"cold"


def main(folder: str, arguments: "list[str]") -> None:
    start = os.getcwd()
    connection = _socket.socket(_socket.AF_UNIX)
    os.chdir(folder)  # a socket's path is limited to about 100 bytes
    connection.connect("socket")
    os.chdir(start)
    streams = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, array.array("i", [0, 1, 2]))
    connection.sendmsg([b"."], [streams])
    connection.sendall(marshal.dumps((arguments, start, dict(os.environ))))
    connection.shutdown(_socket.SHUT_WR)
    answer = connection.recv(16)
    if answer == COLD:
        os.execv(sys.executable, [sys.executable, *arguments])
    os._exit(int(answer or 1))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
