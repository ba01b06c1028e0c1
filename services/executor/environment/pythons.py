"""Which Python suits a date, and where to get it."""

import os
import sys
from pathlib import Path

from packaging.specifiers import SpecifierSet
from platformdirs import user_data_path

from knockout.services.conda import install_program
from knockout.services.executor.environment.errors import EnvironmentFailed
from knockout.services.executor.environment.interpreter import Interpreter, inspect

# The day by which NumPy, SciPy, pandas, scikit-learn and Matplotlib had wheels for each Python.
# 3.11's is just before NumPy 1.24, which removed `np.int` and `np.float`.
SUPPORTED_FROM = {
    "3.6": "2017-11-01",
    "3.7": "2018-10-01",
    "3.8": "2020-02-01",
    "3.9": "2021-02-01",
    "3.10": "2022-02-01",
    "3.11": "2022-12-15",
    "3.12": "2023-12-01",
    "3.13": "2024-12-01",
    "3.14": "2025-12-01",
}


def candidates(wanted: str | None, date: str | None) -> list[str]:
    """The likeliest first: what was asked for, the one in common use at the date, older ones, newer ones."""
    supported = [series for series, day in SUPPORTED_FROM.items() if date is None or day <= date]
    likely = [*reversed(supported[:-1]), *supported[-1:]]
    order = list(dict.fromkeys([*likely, *SUPPORTED_FROM]))
    return sorted(order, key=lambda series: not allows(wanted, series))


def allows(wanted: str | None, series: str) -> bool:
    if wanted is None:
        return True
    if wanted[0].isdigit():
        return wanted.split(".")[:2] == series.split(".")
    return any(f"{series}.{patch}" in SpecifierSet(wanted) for patch in (0, 99))


def obtain(series: str) -> Interpreter | None:
    """A base installation from this machine, or else from conda-forge."""
    for path in _on_this_machine(series):
        try:
            return inspect(str(path))
        except EnvironmentFailed:
            continue
    program = install_program(f"python={series}", f"python{series}")
    return inspect(str(program)) if program else None


def _on_this_machine(series: str) -> list[Path]:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or user_data_path("uv") / "python")
    folders = [
        Path(sys.base_prefix) / "bin",
        *sorted(pyenv.glob(f"{series}.*/bin")),
        *sorted(uv.glob(f"cpython-{series}.*/bin")),
        *(
            Path(folder)
            for folder in os.get_exec_path()
            if os.path.isabs(folder) and not folder.endswith("shims")
        ),
    ]
    return [path.resolve() for folder in folders if os.path.exists(path := folder / f"python{series}")]
