"""Smoke-runs train.py in each folder given, in forks of a process that has imported PyTorch once."""

import os
import runpy
import sys

import scipy.sparse  # noqa: F401
import torch._dynamo  # noqa: F401

tracer = os.path.join(os.path.dirname(__file__), "tracer.py")
for folder in sys.argv[1:]:
    if not os.fork():
        os.chdir(folder)
        sys.argv = [tracer, "trace", "train.py", "--keep-edges", "0.8"]
        with open("output", "w") as sys.stdout:
            runpy.run_path(tracer)
        os._exit(0)
    assert os.wait()[1] == 0, folder
