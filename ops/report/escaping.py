"""Text from a repository or a run, made to stay text in each format."""

import re
import string
import unicodedata

from knockout.ops.terminal import printable

# What reverses the direction of the text after it, and what XML or UTF-8 cannot hold.
_UNSHOWABLE = re.compile(r"[\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(
    r"[\\`*_<>|~&$@#]"
    r"|\[(?![−+\d])|\](?=[(\[:])"  # links, but not intervals
    r"|:(?=//|[\w+-]+:)|(?<=www)\."  # bare addresses and emoji
    r"|^[-=]|^\+(?= |$)",
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_FORMULA_STARTS = ("=", "+", "-", "@")

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True))
_LATEX = {
    **{each: "\\" + each for each in "#$%&_{}"},
    **{each: f"{{{each}}}" for each in "[]*"},  # after \\ they would be its arguments
    **{chr(code): f"$\\{name}$" for code, name in enumerate(_GREEK.split(), ord("α")) if name != "-"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "–": "--",
    "±": r"$\pm$",
    "×": r"$\times$",
    "…": r"\dots{}",
    "ß": r"\ss{}",
    "Δ": r"$\Delta$",
}


def plain(text: str) -> str:
    return _UNSHOWABLE.sub("\ufffd", printable(text))


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def markdown(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", one_line(text)))


def spreadsheet(text: str) -> str:
    text = one_line(text)
    return "'" + text if unicodedata.normalize("NFKC", text).startswith(_FORMULA_STARTS) else text


def latex(text: str) -> str:
    """ASCII that needs no package. A character that LaTeX's own fonts lack is shown as its code point."""
    apart = re.split(r"(?<=-)(?=-)|(?<=')(?=')", one_line(text))  # each pair would be a ligature
    return "{}".join("".join(map(_latex_character, part)) for part in apart)


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0] in string.ascii_letters and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
