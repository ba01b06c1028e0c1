"""What is left of Python 2, and of early Python 3."""

import re
from collections.abc import Iterator

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.coder.repairs.source import Source
from knockout.agents.programs.errors import Error

_STATEMENT = r"(?m)(^[ \t]*|:[ \t]+|;[ \t]*)"
_OPERANDS = (
    r"((?:[^\s(=]|\([^()\n]*\)[ \t]*[^\s,])(?:[^\n\r(\[\\]|\\\r?\n|[(\[](?:[^()\[\]]|\([^()]*\)"
    r"|\[[^\[\]]*\])*[)\]]|[(\[])*?)"
)
_END = r"(?=[ \t]*\r?$)"
_SYNTAX = {
    _STATEMENT + r"print[ \t]*>>[ \t]*([\w.]+),[ \t]*" + _OPERANDS + _END: r"\1print(\3, file=\2)",
    _STATEMENT + r"print(?:[ \t]+|(?=\"))(?!>>)" + _OPERANDS + _END: r"\1print(\2)",
    _STATEMENT + r"print" + _END: r"\1print()",
    r"\bexcept[ \t]+([\w.]+|\([^()]*\))[ \t]*,[ \t]*(\w+)[ \t]*:": r"except \1 as \2:",
    r"(?m)\braise[ \t]+(\w+)[ \t]*,[ \t]*(.*?)" + _END: r"raise \1(\2)",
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
    rf"SyntaxError|name '({'|'.join(_BUILT_INS)})' is not defined|named '(cPickle|c?StringIO|ConfigParser|Queue)'"
    r"|attribute '(has_key|maxint)'|name 'izip'"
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
    for pattern, template in (_LIBRARY if source.tree.body else _SYNTAX | _LIBRARY).items():
        source.substitute(pattern, template)
    for old, new in _BUILT_INS.items():
        if not re.search(rf"(?m)^\s*{old}\s*=|import.*\b{old}\b".encode(), source.content):
            source.substitute(rf"(?<![\w.]){old}\b(?!\s*=)", new)


def _may_divide_integers(source: Source) -> bool:
    if re.search(rb"from __future__ import.*division", source.content):
        return False
    probe = Source(source.path, source.content)
    probe.substitute(r"(?<!/)/(?!/|=? *(float\(|\d*\.\d|\d+\.))", "")
    return probe.edited() != source.content
