"""Runs a script as a smoke run does: `python tracer.py REPORT SCRIPT [ARGUMENT...]`."""

import json
import os
import sys

sys.path[0] = os.path.join(os.path.dirname(__file__), "..", "..", "services", "executor")
from probe import tracing  # noqa: E402

report, script = sys.argv[1], os.path.abspath(sys.argv[2])
sys.argv, sys.path[0] = sys.argv[2:], os.path.dirname(script)
tracing.install(os.getcwd())
try:
    with open(script, "rb") as source:
        code = tracing.compile_source(source.read(), script)
    exec(code, {"__name__": "__main__", "__file__": script})
finally:
    with open(report, "w") as out:
        json.dump([tracing.report()], out)
