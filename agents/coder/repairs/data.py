"""Data that the repository has in another form: packed, not yet prepared, or also on the web."""

import ast
import io
import posixpath
import re
import shlex
import tarfile
import zipfile
from collections.abc import Iterator
from urllib.parse import urlsplit

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.coder.repairs.missing import missing_file, was_removed
from knockout.agents.coder.repairs.source import Source
from knockout.agents.programs.errors import Error
from knockout.agents.programs.program import Repository
from knockout.agents.programs.shell import folder_of, relative
from knockout.agents.programs.signs import PREPARES, trains

OFFLINE = re.compile(
    r"URLError|ConnectionError|ConnectError|gaierror|[Nn]ame resolution|Name or service not known"
    r"|URL fetch failure"
    r"|Network is unreachable|(Could not|unable to) resolve host|couldn't connect to|Error downloading"
    r"|'https?://"
)
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.I)
_UNPACKERS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz"}


def packed_data(case: Case, error: Error) -> Iterator[Fix]:
    missing = missing_file(case, error)
    if not missing or missing.writing or missing.outside or was_removed(case, missing.path):
        return
    for suffix, tool in _UNPACKERS.items():
        if (packed := missing.path + suffix) in case.paths:
            step = f"{tool} -dk {_argument(packed, case)}"
            yield Fix("behaviour-kept", f"Unpack {packed}", recipe=case.preceded_by(step))
    for archive in filter(_ARCHIVE.search, case.paths):
        if destination := _destination(case, archive, missing.path):
            module = "zipfile" if archive.lower().endswith(".zip") else "tarfile"
            step = f"python -m {module} -e {_argument(archive, case)} {_argument(destination, case)}"
            yield Fix("behaviour-kept", f"Unpack {archive}", recipe=case.preceded_by(step))


def unprepared_data(case: Case, error: Error) -> Iterator[Fix]:
    """One of the repository's own scripts writes the missing file."""
    missing = missing_file(case, error)
    if not missing or missing.writing or missing.outside:
        return
    repository, name = Repository(case.files), posixpath.basename(missing.path)
    run = {program.entry.path for _, program in case.steps}
    for path in sorted(case.files):
        if path.endswith(".py") and path not in run and PREPARES.search(posixpath.basename(path).lower()):
            program = repository.program(path)
            writes = name in program.code and re.search(r"save|dump|to_\w+\(|write", program.code)
            if writes and not trains(program) and not any(flag.required for flag in program.flags.values()):
                recipe = case.preceded_by(f"python {_argument(path, case)}")
                yield Fix("behaviour-kept", f"Run {path} first, which writes {name}", recipe=recipe)


def needless_download(case: Case, error: Error) -> Iterator[Fix]:
    def read_local_copies(source: Source) -> None:
        for node, url in source.strings():
            if re.fullmatch(r"https?://[\w.-]+/\S+", url) and (copy := _local_copy(case, url)):
                local = repr(relative(copy, case.folder))
                parent = source.parent(node)
                if isinstance(parent, ast.Call) and not re.search(
                    r"url|get|Request", ast.unparse(parent.func)
                ):
                    source.replace(node, local)
                else:
                    source.replace(node, f"pathlib.Path({local}).resolve().as_uri()", "import pathlib")
                    copies.append(copy)

    def read_without_requests(source: Source) -> None:
        read_local_copies(source)
        if copies and error.site and source.path == error.site.path:
            for call in source.calls(r"requests\.get"):
                body = f"urllib.request.urlopen({source.code(call.args[0])}).read()" if call.args else None
                if body and call.lineno == error.site.line:
                    source.require("import types")
                    source.replace(
                        call,
                        f"types.SimpleNamespace(content={body}, status_code=200)",
                        "import urllib.request",
                    )

    copies: list[str] = []
    if OFFLINE.search(error.text):
        case.patch(read_local_copies)
        yield Fix(
            "behaviour-kept",
            "Read the repository's copy of a file that it downloads",
            case.patch(read_without_requests),
        )


def _local_copy(case: Case, url: str) -> str | None:
    """The file of the same name, where the address leads to this repository or the name is distinctive."""
    address = urlsplit(url).path
    own = [
        path
        for path in case.paths
        if re.search(rf"/(master|main|[\da-f]{{7,40}})/{re.escape(path)}$", address)
    ]
    name = posixpath.basename(address)
    namesakes = [path for path in case.paths if posixpath.basename(path) == name]
    distinctive = "." in name and not re.match(r"(?i)(train|test|val|data|input|index|readme|license)", name)
    return own[0] if own else namesakes[0] if len(namesakes) == 1 and distinctive else None


def _argument(path: str, case: Case) -> str:
    name = relative(path, case.recipe.folder)
    return shlex.quote(f"./{name}" if name.startswith("-") else name)


def _destination(case: Case, archive: str, wanted: str) -> str | None:
    """The folder to unpack in so that the wanted path appears."""
    stem = _ARCHIVE.sub("", archive)
    named = f"/{posixpath.basename(stem)}/" in f"/{wanted}/" or posixpath.basename(
        stem
    ) in posixpath.basename(wanted)
    if archive not in case.files:
        return folder_of(archive) if named or folder_of(archive) == folder_of(wanted) else None
    for member in sorted(_members(case.files[archive]), key=lambda each: (-len(each), each)):
        if f"/{wanted}".endswith(f"/{member}"):
            destination = wanted.removesuffix(member).rstrip("/") or "."
            if named or "/" in member or destination == folder_of(archive):
                return destination
    return None


def _members(archive: bytes) -> set[str]:
    try:
        if zipfile.is_zipfile(io.BytesIO(archive)):
            names = zipfile.ZipFile(io.BytesIO(archive)).namelist()
        else:
            with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
                names = opened.getnames()
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError):
        return set()
    return {posixpath.normpath(each) for name in names for each in (name, posixpath.dirname(name))}
