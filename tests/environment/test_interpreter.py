import subprocess
import sys
from pathlib import Path

import pytest

from knockout.schemas.recipe import Environment
from knockout.services.executor.environment import EnvironmentFailed, provide
from knockout.services.executor.sandbox import Access


def venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


def prefix_in_sandbox(sandbox, found):
    command = sandbox.wrap(
        [str(found.executable), "-c", "import ssl, sys; print(sys.prefix)"], Access(found.read)
    )
    return Path(
        subprocess.run(command, env={}, cwd="/", check=True, capture_output=True, text=True).stdout.strip()
    )


def test_a_venv_behind_a_shim_and_several_links(home, sandbox):
    site = venv(home / "venv")
    (home / "bin").mkdir()
    (home / "bin/python").symlink_to(Path(sys.executable).resolve())
    (home / "venv/bin/python").unlink()
    (home / "venv/bin/python").symlink_to("../../bin/python")
    (home / "project").mkdir()
    (site / "project.pth").write_text(str(home / "project"))
    for name, origin in [("Some_Lib", "{}"), ("project", '{"dir_info": {"editable": true}}')]:
        (site / f"{name}-1.0.dist-info").mkdir()
        (site / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (site / f"{name}-1.0.dist-info/direct_url.json").write_text(origin)
    (home / "shim").write_text(f'#!/bin/sh\nexec {home}/venv/bin/python "$@"\n')
    (home / "shim").chmod(0o755)

    found = provide(Environment(interpreter=str(home / "shim")), sandbox)

    assert found.executable == home / "venv/bin/python"
    assert found.pins == ("some-lib==1.0",)
    assert not any((home / "project").is_relative_to(path) for path in found.read)
    assert prefix_in_sandbox(sandbox, found) == home / "venv"


def test_a_venv_made_in_the_home_folder_does_not_show_it(home, sandbox):
    venv(home)
    found = provide(Environment(interpreter=str(home)), sandbox)
    assert not any(home.is_relative_to(path) for path in found.read)
    assert prefix_in_sandbox(sandbox, found) == home


@pytest.mark.parametrize(
    ("name", "cause"), [("/no/python", "no Python interpreter"), ("true", "does not run as")]
)
def test_what_is_no_interpreter(name, cause, sandbox):
    with pytest.raises(EnvironmentFailed, match=cause):
        provide(Environment(interpreter=name), sandbox)
