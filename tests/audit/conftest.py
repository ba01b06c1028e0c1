"""Real studies of one small project that needs a repair, and ways to tamper with copies of them."""

import json
import shutil
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import msgspec
import pytest
from click.testing import CliRunner
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from support import project, study

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import Log, seal
from knockout.eventstore.reader import read_events
from knockout.ops.cli import main

TRAIN = r"""
    import torch
    import torch.nn.functional as F
    from torch import nn


    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden, self.out, self.dropout = nn.Linear(2, 16), nn.Linear(16, 2), nn.Dropout(0.01)

        def forward(self, x):
            h = torch.relu(self.hidden(x))
            return self.out(self.dropout(h))


    net = Net().cuda()
    x = torch.randn(1200, 2)
    y = (x[:, 0] * x[:, 1] > 0).long()
    optimizer = torch.optim.Adam(net.parameters(), lr=0.1, weight_decay=1e-6)
    for step in range(40):
        optimizer.zero_grad()
        F.cross_entropy(net(x[:200]), y[:200]).backward()
        optimizer.step()
    net.eval()
    print("\x1b]0;title\x07[bold]done[/bold]")
    print(f"test accuracy: {100 * (net(x[200:]).argmax(1) == y[200:]).float().mean():.2f}")
"""


@pytest.fixture(scope="session")
def repo(tmp_path_factory):
    return project(tmp_path_factory.mktemp("audit") / "repo", {"train.py": TRAIN})


@pytest.fixture(scope="session")
def finished(repo, torch_python):
    (data := repo.parent / "table.csv").write_text("1,2\n")
    flags = ("--nats", "none", "--jobs", 1, "--data", data, "--budget", 22)
    ended = study("run", repo, repo.parent / "my study", *flags, python=torch_python)
    assert ended.status == 0, ended.stderr
    folder = StudyFolder(ended.folder)
    return SimpleNamespace(path=folder.path, result=ended.result, events=read_events(folder), data=data)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "copy")


@pytest.fixture
def cli():
    """The command line in this process. Anything but a message and an exit status is raised."""
    return lambda *words, **env: CliRunner(env=env).invoke(main, [*map(str, words)], catch_exceptions=False)


@pytest.fixture
def forge(copy):
    """Writes these events as the copy's log, with a sound chain and a head_hash to match."""

    def write(events):
        sealed = []
        for event in events:
            sealed.append(seal(event, len(sealed) + 1, sealed[-1].hash if sealed else ""))
        (copy / "events.duckdb").unlink()
        with closing(Log(copy / "events.duckdb")) as log:
            log.append(sealed)
        result = json.loads((copy / "result.json").read_text())
        (copy / "result.json").write_text(json.dumps(result | {"head_hash": sealed[-1].hash}))
        return copy

    return write


@pytest.fixture
def edited():
    def edit(event, **fields):
        body = msgspec.json.encode(msgspec.json.decode(event.body) | fields)
        return msgspec.structs.replace(event, body=msgspec.Raw(body))

    return edit


@pytest.fixture
def receiver():
    """OTLP over HTTP on loopback. `spans` has each span with its service's name."""
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                for each in ExportTraceServiceRequest.FromString(content).resource_spans:
                    names = {pair.key: pair.value.string_value for pair in each.resource.attributes}
                    spans.extend(
                        (names["service.name"], s) for scope in each.scope_spans for s in scope.spans
                    )
            self.send_response(200 if self.path == "/v1/traces" else 404)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", spans=spans)
        server.shutdown()
