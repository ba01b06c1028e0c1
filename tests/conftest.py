import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def torch_python():
    """An interpreter with PyTorch and scikit-learn, which `make test` builds."""
    path = Path(os.environ.get("KNOCKOUT_TEST_PYTHON") or Path(sys.prefix).parent / ".tools/torch/bin/python")
    assert path.exists(), f"{path} is missing: run `make test`"
    return str(path)
