"""`python` in a smoke run: the main script, too, goes through the tracer."""

import os
import sys

from . import boot, invocation


def main() -> None:
    arguments = invocation.understood(sys.argv[1:])
    if arguments is None:
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    del sys.path[0]
    invocation.run_as_main(arguments, boot.compiler())
