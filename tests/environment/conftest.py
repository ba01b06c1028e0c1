"""A package index of tiny packages on loopback, and a user who knows no other."""

import base64
import hashlib
import io
import json
import os
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from knockout.services.executor.environment import pythons
from knockout.services.executor.sandbox import open_sandbox

BACKEND = """
import os, shutil
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    exec(open("step.py").read(), {})
    name = next(name for name in os.listdir(".") if name.endswith(".whl"))
    shutil.copy(name, wheel_directory)
    return name
"""


def metadata(name, version, requires):
    lines = ["Metadata-Version: 2.2", f"Name: {name}", f"Version: {version}"]
    return "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires), ""])


def wheel(name, version, requires=(), tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": f"import sys\nVERSION = {version!r}\ndef main(): print(sys.prefix)\n",
        f"{info}/METADATA": metadata(name, version, requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-{version}-{tag}.whl", content.getvalue()


def source(name, version, step):
    """A source distribution that runs `step` while it builds."""
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    texts = {"pyproject.toml": system, "backend.py": BACKEND, "step.py": step}
    files = {
        path: text.encode() for path, text in (texts | {"PKG-INFO": metadata(name, version, ())}).items()
    }
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, data in [*files.items(), wheel(name, version)]:
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size, entry.mtime = len(data), 1.6e9
            archive.addfile(entry, io.BytesIO(data))
    return f"{name}-{version}.tar.gz", content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, name = self.server, self.path.rstrip("/").rpartition("/")[2].replace("%2B", "+")
        index.requests += 1
        listed = [
            {
                "filename": file,
                "url": f"/files/{file}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                **({"upload-time": f"{date}T12:00:00Z"} if date else {}),
            }
            for file, (content, date) in index.files.items()
            if file.startswith(name.replace("-", "_") + "-")
        ]
        if index.login and self.headers["Authorization"] != f"Basic {base64.b64encode(index.login).decode()}":
            self.reply(401)
        elif name in index.files:
            self.reply(200, index.files[name][0])
        elif listed:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": listed}
            self.reply(200, json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json")
        else:
            self.reply(404)

    do_HEAD = do_GET

    def reply(self, status, content=b"", kind="application/octet-stream"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class Index(ThreadingHTTPServer):
    def __init__(self, links):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.login, self.links = {}, 0, None, links
        self.address = f"http://127.0.0.1:{self.server_port}"

    def wheel(self, name, version, date="2020-01-01", **details):
        file, content = wheel(name, version, **details)
        self.files[file] = content, date

    def source(self, name, version, step="", date="2020-01-01"):
        file, content = source(name, version, step)
        self.files[file] = content, date

    def local_wheel(self, name, version, **details):
        file, content = wheel(name, version, **details)
        (self.links / file).write_bytes(content)


@pytest.fixture(scope="session")
def sandbox():
    return open_sandbox("bubblewrap")


@pytest.fixture
def home(tmp_path, monkeypatch, sandbox):
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "XDG_", "NETRC")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("KNOCKOUT_CACHE", str(tmp_path / "home/.cache/knockout"))
    return tmp_path / "home"


@pytest.fixture
def index(home, monkeypatch):
    """Only the Python that runs the tests can be had."""
    own, obtain = "{}.{}".format(*sys.version_info), pythons.obtain
    monkeypatch.setattr(pythons, "obtain", lambda series: obtain(series) if series == own else None)
    (home / "wheels").mkdir()
    with Index(home / "wheels") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.address}/simple")
        monkeypatch.setenv("PIP_FIND_LINKS", str(server.links))
        yield server
        server.shutdown()
