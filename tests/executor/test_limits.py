import asyncio
import socket
import uuid

import psutil
import pytest

from knockout.services.executor.data import DataError
from knockout.services.snapshot import LARGE_FILE

both_sandboxes = pytest.mark.parametrize("sandbox_name", ["bubblewrap", "none"])


def with_a_daemon(then):
    """A script whose grandchild leaves its session and its parent, and a function that finds that process."""
    mark = f"987.{uuid.uuid4().int % 10**9}"
    script = f"import subprocess, time\nsubprocess.run('setsid sleep {mark} &', shell=True)\n{then}"
    return script, lambda: [
        p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]
    ]


@both_sandboxes
@pytest.mark.parametrize(("then", "kind"), [("time.sleep(0.3)", None), ("while True: pass", "timeout")])
async def test_no_process_outlives_its_run(bench, then, kind):
    script, daemons = with_a_daemon(then)
    result = await bench.run(
        bench.recipe({"main.py": script}), preload=bench.preload(), seconds=4 if kind else 60
    )
    assert (result.failure and result.failure.kind, daemons()) == (kind, [])


@both_sandboxes
async def test_a_cancelled_run_leaves_no_process(bench):
    script, daemons = with_a_daemon("time.sleep(600)")
    running = asyncio.create_task(bench.run(bench.recipe({"main.py": script})))
    while not daemons():
        assert not running.done()
        await asyncio.sleep(0.05)
    running.cancel()
    await bench.slot.stop()
    assert daemons() == []


@pytest.mark.parametrize(
    ("script", "limit", "kind", "words"),
    [
        ("import time; time.sleep(600)", {"hang": 1}, "hang", "no output and no work"),
        ("import time; x = b'x' * 2**28; time.sleep(600)", {"memory": 2**27}, "memory", "128 MB"),
        ("import time\nwhile True: print('x' * 2**22); time.sleep(0.01)", {}, "output", "64 MB"),
        ("raise KeyError('no such layer')", {}, "crash", "KeyError: 'no such layer'"),
        ("import sys; sys.exit('bad flag')", {}, "crash", "exit status 1: bad flag"),
    ],
)
async def test_a_failure_names_its_cause_and_the_slot_goes_on(bench, script, limit, kind, words):
    failure = (await bench.run(bench.recipe({"main.py": script}), **limit)).failure
    assert failure.kind == kind
    assert words in failure.message
    assert (await bench.run(bench.recipe({"main.py": "print('acc 1')"}))).failure is None


async def test_a_crash_that_the_shell_hides_is_a_crash(bench):
    result = await bench.run(bench.recipe({"main.py": "1 / 0"}, "python main.py || true; echo acc 0.9"))
    assert "ZeroDivisionError" in result.failure.message
    assert 'File "main.py", line 1' in bench.output(result)


async def test_the_sandbox_hides_files_variables_and_the_network(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "secret")
    (tmp_path / "private.json").write_text('{"test acc": 0.5}')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"""
            import os, socket
            os.symlink({str(tmp_path / "private.json")!r}, "results.json")
            print(os.path.exists("results.json"), "MY_TOKEN" in os.environ, os.access("/usr", os.W_OK))
            print(socket.socket().connect_ex({listener.getsockname()!r}) == 0)
        """
        result = await bench.run(bench.recipe({"main.py": script}))
    assert (bench.output(result), result.readings) == ("False False False\nFalse\n", ())


@both_sandboxes
async def test_large_data_can_be_read_and_the_user_s_copy_cannot_be_changed(bench, tmp_path):
    script = "print(len(open('data/big.bin').read())); open('data/cache', 'w'); open('data/big.bin', 'w')"
    recipe = bench.recipe({"main.py": script, "data/big.bin": b"x" * (LARGE_FILE + 1)})
    result = await bench.run(recipe)
    assert "data/big.bin" not in bench.repository.files(recipe.revision)
    assert bench.output(result).startswith(str(LARGE_FILE + 1))
    assert result.written == ("data/cache",)
    assert (tmp_path / "repo 0/data/big.bin").stat().st_size == LARGE_FILE + 1


async def test_data_that_changed_since_the_study_began_is_refused(bench, tmp_path):
    recipe = bench.recipe({"main.py": "", "big.bin": b"x" * (LARGE_FILE + 1)})
    (tmp_path / "repo 0/big.bin").write_text("other")
    with pytest.raises(DataError, match=r"big\.bin has moved or changed"):
        await bench.run(recipe)


async def test_data_that_changes_during_a_run_gives_no_result(bench, tmp_path):
    recipe = bench.recipe({"main.py": "import time; time.sleep(1)", "big.bin": b"x" * (LARGE_FILE + 1)})
    await bench.run(recipe)
    asyncio.get_running_loop().call_later(0.5, (tmp_path / "repo 0/big.bin").write_text, "other")
    with pytest.raises(DataError):
        await bench.run(recipe)


async def test_the_repository_s_folders_do_not_hide_the_standard_library(bench):
    files = {"main.py": "import logging; logging.basicConfig()", "src/logging.py": ""}
    assert (await bench.run(bench.recipe(files))).failure is None
