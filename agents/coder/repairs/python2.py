"""What is left of Python 2, and of early Python 3."""

import re
from collections.abc import Iterator

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.coder.repairs.source import Source
from knockout.agents.programs.errors import Error

_PRINT = re.compile(rb"(?m)(?:^|[:;])[ \t]*(print\b[ \t]*)(?:>>[ \t]*([\w.]+),?[ \t]*)?(?![=.])")
_SYNTAX = {
    r"\bexcept[ \t]+([\w.]+|\([^()]*\))[ \t]*,[ \t]*(\w+)[ \t]*:": r"except \1 as \2:",
    r"(?m)\braise[ \t]+(\w+)[ \t]*,[ \t]*(.*?)(?=[ \t]*\r?$)": r"raise \1(\2)",
    r"<>": "!=",
    r"\b(\d+)L\b": r"\1",
}
_BUILT_INS = {
    "xrange": "range",
    "raw_input": "input",
    "unicode": "str",
    "basestring": "str",
    "unichr": "chr",
    "long": "int",
}
_LIBRARY = {
    r"\bimport cPickle\b(?! as)": "import pickle as cPickle",
    r"\b(import|from) cPickle( as| import)": r"\1 pickle\2",
    r"\bfrom c?StringIO import": "from io import",
    r"\bimport (ConfigParser)\b(?! as)": r"import configparser as \1",
    r"\bimport (Queue)\b(?! as)": r"import queue as \1",
    r"\bfrom itertools import izip\b(?![_,])": "izip = zip",
    r"\.iter(items|keys|values)\(\)": r".\1()",
    r"\.has_key\(": ".__contains__(",
    r"\bsys\.maxint\b": "sys.maxsize",
}
_SYMPTOM = re.compile(
    rf"SyntaxError|name '({'|'.join(_BUILT_INS)})' is not defined"
    r"|named '(cPickle|c?StringIO|ConfigParser|Queue)'|attribute '(has_key|maxint)'|name 'izip'"
)


def python_2(case: Case, error: Error) -> Iterator[Fix]:
    if error.type == "TabError" and error.site:
        expanded = re.sub(rb"(?m)^[ \t]+", lambda found: found[0].expandtabs(), case.files[error.site.path])
        yield Fix(
            "behaviour-kept", "Indent with spaces, as Python 2 read these tabs", {error.site.path: expanded}
        )
    if not _SYMPTOM.search(error.headline):
        return
    edits = case.patch(lambda source: source.substitute(r"\basync(?=\s*=[^=])", "non_blocking"))
    yield Fix("behaviour-kept", "Rename async, now a keyword, to non_blocking", edits)
    edits = case.patch(_modernise)
    if any(_may_divide_integers(source) for source in case.sources):
        reason = "Port Python 2 code; a division of two integers no longer rounds down"
        yield Fix("experiment-changed", reason, edits)
    else:
        yield Fix("behaviour-kept", "Port Python 2 code", edits)


def _modernise(source: Source) -> None:
    ported = source
    for step in (_rename,) if source.tree.body else (_call_print, _restate, _rename):
        ported = Source(source.path, ported.edited())
        step(ported)
    source.replace((0, len(source.content)), ported.edited().decode(errors="surrogateescape"))


def _call_print(source: Source) -> None:
    if re.search(rb"from __future__ import.*print_function", source.content):
        return
    for found in _PRINT.finditer(source.masked):
        operands = _rest_of_statement(source.masked, found.end())
        if re.fullmatch(rb"(?s)\(.*\)", operands) and not re.search(rb"\)\s*[%,]", operands):
            continue
        options = [' end=" "'] if operands.endswith(b",") else []
        options += [f" file={found[2].decode()}"] if found[2] else []
        comma = "," * bool(options and operands and not operands.endswith(b","))
        end = found.end() + len(operands)
        source.replace((found.start(1), found.end()), "print(")
        source.replace((end, end), f"{comma}{','.join(options)})")


def _rest_of_statement(code: bytes, start: int) -> bytes:
    depth = 0
    for mark in re.compile(rb"\\\r?\n|[()\[\]{};\n]").finditer(code, start):
        depth += (mark[0] in b"([{") - (mark[0] in b")]}")
        if depth <= 0 and mark[0] in (b";", b"\n"):
            return code[start : mark.start()].rstrip()
    return code[start:].rstrip()


def _restate(source: Source) -> None:
    for pattern, template in _SYNTAX.items():
        source.substitute(pattern, template)


def _rename(source: Source) -> None:
    for pattern, template in _LIBRARY.items():
        source.substitute(pattern, template)
    for old, new in _BUILT_INS.items():
        if not re.search(rf"(?m)^\s*{old}\s*=|import.*\b{old}\b".encode(), source.content):
            source.substitute(rf"(?<![\w.]){old}\b(?!\s*=)", new)


def _may_divide_integers(source: Source) -> bool:
    if re.search(rb"from __future__ import.*division", source.content):
        return False
    return bool(re.search(rb"(?<!/)/(?!/|=? *(float\(|\d*\.\d|\d+\.))", source.masked))
