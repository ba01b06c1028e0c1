import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import project

from knockout.eventstore.folder import MemoryBlobs
from knockout.services.repository import Repository
from knockout.services.snapshot import CROWDED_FOLDER, SourceError, take_snapshot


@pytest.fixture
def repository(tmp_path):
    with closing(Repository(tmp_path / "git", MemoryBlobs())) as opened:
        yield opened


def test_the_copy_has_the_work_and_leaves_out_secrets_and_environments(tmp_path, repository):
    kept = {
        "main.py": b"a\r\n",
        ".gitignore": b"data\n",
        "data/x.csv": b"1",
        ".gitattributes": b"* text eol=lf\n",
    }
    left = {".env": b"KEY=1", "venv/pyvenv.cfg": b"", "venv/lib/x.py": b"", "__pycache__/main.pyc": b""}
    left |= dict.fromkeys([".aws/config", "Secrets.yaml", "prod.env", "server.key", ".git-credentials"], b"")
    kept |= {"secrets.py": b"", "tokens.json": b""}
    images = {f"images/{n}.png": b"" for n in range(CROWDED_FOLDER + 1)}
    root = project(tmp_path / "repo", kept | left | images)
    (root / "checkpoints").mkdir()
    source = take_snapshot(root, [], repository)
    assert dict(repository.files(source.revision)) == kept
    assert ([m.path for m in source.data.mounts], source.data.empty_folders) == (["images"], ("checkpoints",))
    assert "'.aws'" in source.gaps[0]
    repository.renew_worktree(source.revision, tmp_path / "work")
    assert (tmp_path / "work/main.py").read_bytes() == b"a\r\n"


def test_a_folder_without_code_is_refused(tmp_path, repository):
    with pytest.raises(SourceError, match="no Python code"):
        take_snapshot(project(tmp_path / "repo", {"notes.txt": ""}), [], repository)


_LINES = st.lists(
    st.sampled_from([b"a\n", b"b\r\n", b"index 1\n", b"diff --git x\n", b"\xe9\n", b"end"]), min_size=1
)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.sampled_from(["m.py", "é dir/my model.py", 'q"uote.py']), _LINES, _LINES)
def test_a_diff_applies_even_in_a_subfolder_of_another_repository(name, old, new):
    old, new = b"".join(old), b"".join(new) + b"changed"
    with tempfile.TemporaryDirectory() as temporary:
        top, blobs = Path(temporary), MemoryBlobs()
        root = project(top / "outer/inner", {name: old})
        subprocess.run(["git", "init", "-q", top / "outer"], check=True)
        with closing(Repository(top / "one", blobs)) as one, closing(Repository(top / "two", blobs)) as two:
            before = take_snapshot(root, [], one).revision
            after = one.commit(before, {name: new, "added.py": b"x\n"}, "Change")
            assert two.commit(before, {"added.py": b"x\n", name: new}, "Change").commit == after.commit
            subprocess.run(["git", "apply"], input=two.diff(before, after), cwd=root, check=True)
        assert ((root / name).read_bytes(), (root / "added.py").read_bytes()) == (new, b"x\n")


def test_what_the_copy_lacks_is_named(tmp_path, repository):
    root = project(tmp_path / "repo", {"main.py": "", ".gitmodules": "[submodule]\n\tpath = vendor\n"})
    (root / "vendor").mkdir()
    (root / "common.py").symlink_to(tmp_path / "elsewhere.py")
    links, submodules = take_snapshot(root, [], repository).gaps
    assert ("'common.py'" in links, "--data" in links, "'vendor'" in submodules) == (True, True, True)


def test_a_git_hook_s_variables_do_not_reach_the_user_s_index(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
    with closing(Repository(tmp_path / "git", MemoryBlobs())) as repository:
        source = take_snapshot(project(tmp_path / "repo", {"main.py": ""}), [], repository)
        repository.renew_worktree(source.revision, tmp_path / "work")
    assert not (tmp_path / "index").exists()
