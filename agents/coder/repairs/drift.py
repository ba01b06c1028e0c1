"""Names that a library has since moved or removed, and their exact replacements."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.coder.repairs.source import Source
from knockout.agents.programs.errors import Error


class Change(NamedTuple):
    reason: str
    symptom: str  # in the traceback
    substitutions: dict[str, str]
    needs: str | None = None


_NUMPY = r"\b(np|numpy)\."
_ARGUMENT = r"((?:[^()]|\((?:[^()]|\([^()]*\))*\))*?)"
_NUMPY_NAMES = {
    "float_": "float64",
    "complex_": "complex128",
    "unicode_": "str_",
    "string_": "bytes_",
    "bool8": "bool_",
    "(?:Inf|Infinity|infty|PINF)": "inf",
    "(?:NaN|NAN)": "nan",
    "product": "prod",
    "cumproduct": "cumprod",
    "alltrue": "all",
    "sometrue": "any",
    "round_": "round",
    "row_stack": "vstack",
    "mat": "asmatrix",
}
_ABSTRACT = "(?:Mutable)?(?:Mapping|Sequence|Set)|Iterable|Iterator|Callable|Sized|Hashable"
_SCIKIT_LEARN = r"(?m)^(\s*)from sklearn"

CHANGES = (
    Change(
        "Replace NumPy's removed aliases of built-in types",
        r"module 'numpy' has no attribute '(int|float|bool|object|str|complex|long|unicode)'",
        {
            _NUMPY + r"(int|float|bool|object|str|complex)\b": r"\2",
            _NUMPY + r"long\b": "int",
            _NUMPY + r"unicode\b": "str",
        },
    ),
    Change(
        "Replace the names that NumPy 2 removed",
        rf"(`np\.|'numpy' has no attribute ')({'|'.join(_NUMPY_NAMES)})\b",
        {rf"{_NUMPY}{old}\b": rf"\1.{new}" for old, new in _NUMPY_NAMES.items()},
    ),
    Change("Replace np.trapz", r"attribute 'trapz'", {_NUMPY + r"trapz\b": r"\1.trapezoid"}),
    Change(
        "Replace np.math", r"'numpy' has no attribute 'math'", {_NUMPY + r"math\b": "math"}, "import math"
    ),
    Change(
        "Replace np.asscalar", r"attribute 'asscalar'", {_NUMPY + rf"asscalar\({_ARGUMENT}\)": r"(\2).item()"}
    ),
    Change(
        "Replace pandas' as_matrix and get_values",
        r"has no attribute '(as_matrix|get_values)'",
        {r"\.(?:as_matrix|get_values)\(\)": ".to_numpy()"},
    ),
    Change("Replace pandas' applymap", r"has no attribute 'applymap'", {r"\.applymap\(": ".map("}),
    Change(
        "Replace pandas' delim_whitespace",
        "delim_whitespace",
        {r"delim_whitespace\s*=\s*True": r'sep=r"\s+"'},
    ),
    Change(
        "Replace iteritems and its kin",
        r"has no attribute 'iter(items|keys|values)'",
        {r"\.iter(items|keys|values)\(\)": r".\1()"},
    ),
    Change(
        "Replace an iterator's next method",
        r"has no attribute 'next'",
        {r"\b([\w.]*[iI]ter\w*)\.next\(\)": r"next(\1)"},
    ),
    Change(
        "Replace a sparse matrix's .A",
        r"_(matrix|array)' object has no attribute 'A'",
        {r"\.A\b": ".toarray()"},
    ),
    Change(
        "Use networkx 3's names for matrix conversions",
        r"'networkx' has no attribute '(\w+_matrix)'",
        {
            r"\bfrom_(numpy|scipy_sparse)_matrix\b": r"from_\1_array",
            r"\b(?:nx|networkx)\.adj_matrix\b": "nx.adjacency_matrix",
            rf"\b(\w+)\.to_numpy_matrix\({_ARGUMENT}\)": (
                r'__import__("numpy").asmatrix(\1.to_numpy_array(\2))'
            ),
            rf"\b(\w+)\.to_scipy_sparse_matrix\({_ARGUMENT}\)": (
                r'__import__("scipy.sparse").sparse.csr_matrix(\1.to_scipy_sparse_array(\2))'
            ),
        },
    ),
    Change(
        "Use networkx 2's names for nodes and edges",
        r"Graph' object has no attribute '(node|\w+_iter|selfloop_edges)'",
        {
            r"\.node\[": ".nodes[",
            r"\.(nodes|edges|neighbors|degree)_iter\(": r".\1(",
            r"\b(?!nx\.)([\w.]+)\.selfloop_edges\(\)": r'__import__("networkx").selfloop_edges(\1)',
        },
    ),
    Change(
        "Take abstract classes from collections.abc",
        r"module 'collections' has no attribute",
        {rf"\bcollections\.({_ABSTRACT})\b": r"collections.abc.\1"},
        "import collections.abc",
    ),
    Change(
        "Replace time.clock", r"'time' has no attribute 'clock'", {r"\btime\.clock\(": "time.perf_counter("}
    ),
    Change("Replace inspect.getargspec", r"attribute 'getargspec'", {r"\.getargspec\(": ".getfullargspec("}),
    Change(
        "Name the loader that yaml.load once defaulted to",
        r"missing 1 required positional argument: 'Loader'",
        {rf"\byaml\.load\({_ARGUMENT}\)": r"yaml.full_load(\1)"},
    ),
    Change(
        "Read a scalar tensor with item()",
        r"invalid index of a 0-dim tensor",
        {r"(?i)(loss\w*)\.data\[0\]": r"\1.item()"},
    ),
    Change(
        "Use reshape where view no longer can",
        r"view size is not compatible",
        {r"\.view\((?!torch\.|np\.)": ".reshape("},
    ),
    Change(
        "Import from scikit-learn's present modules",
        r"sklearn\.(cross_validation|grid_search|externals)",
        {
            _SCIKIT_LEARN
            + r"\.(?:cross_validation|grid_search) import": r"\1from sklearn.model_selection import",
            _SCIKIT_LEARN + r"\.externals import (joblib|six)": r"\1import \2",
        },
    ),
    Change(
        "Use OneHotEncoder's sparse_output",
        r"unexpected keyword argument 'sparse'",
        {r"(OneHotEncoder\([^()]*)\bsparse\s*=": r"\1sparse_output="},
    ),
    Change(
        "Use root_mean_squared_error",
        r"unexpected keyword argument 'squared'",
        {rf"[\w.]*mean_squared_error\({_ARGUMENT},\s*squared=False\)": r"root_mean_squared_error(\1)"},
        "from sklearn.metrics import root_mean_squared_error",
    ),
    Change(
        "Use JAX's present names",
        r"module 'jax' has no attribute 'tree_\w+'|cannot import name '(stax|optimizers)' from 'jax",
        {
            r"\bjax\.tree_(?:multi)?(map|leaves|flatten|unflatten|structure)\b": r"jax.tree_util.tree_\1",
            r"\bjax\.experimental( import |\.)(stax|optimizers)": r"jax.example_libraries\1\2",
        },
    ),
    Change(
        "Run TensorFlow 1 code through tensorflow.compat.v1",
        r"'tensorflow[\w.]*' has no attribute '(placeholder|Session|app|flags|set_random_seed"
        r"|\w*variable\w*|ConfigProto)'",
        {r"(?m)^import tensorflow as tf\b": "import tensorflow.compat.v1 as tf; tf.disable_v2_behavior()"},
    ),
)

# The symptom, the function, and the keyword that brings back its old default.
OLD_DEFAULTS = (
    (r"Weights only load failed|weights_only", r"torch\.load", "weights_only", "False"),
    (r"allow_pickle=False", r"(np|numpy)\.load", "allow_pickle", "True"),
    (r"'ascii' codec can't decode", r"(c?[pP]ickle|pkl)\.loads?", "encoding", '"latin1"'),
)
_DISPLAY_ONLY = ("verbose", "progress_bar_refresh_rate", "weights_summary")


def renamed(case: Case, error: Error) -> Iterator[Fix]:
    for change in CHANGES:
        if re.search(change.symptom, error.headline):

            def substitute(source: Source, change: Change = change) -> None:
                for pattern, template in change.substitutions.items():
                    source.substitute(pattern, template, change.needs)

            yield Fix("behaviour-kept", change.reason, case.patch(substitute))


def changed_default(case: Case, error: Error) -> Iterator[Fix]:
    for symptom, function, keyword, value in OLD_DEFAULTS:
        if re.search(symptom, error.headline):

            def restore(source: Source, old: tuple[str, str, str] = (function, keyword, value)) -> None:
                for call in source.calls(old[0]):
                    source.add_keyword(call, *old[1:])

            yield Fix(
                "behaviour-kept", f"Pass {keyword}={value}, as old versions assumed", case.patch(restore)
            )


def library_checkpoint(case: Case, error: Error) -> Iterator[Fix]:
    """The call to torch.load is inside a library, such as Lightning, where no keyword can be added."""
    if "Weights only load failed" in error.message and error.frames:
        setting = 'import os; os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"'
        edits = case.patch(lambda source: source.require(setting), error.frames[0].path)
        yield Fix("behaviour-kept", "Let libraries load whole checkpoints, as old PyTorch did", edits)


def removed_keyword(case: Case, error: Error) -> Iterator[Fix]:
    found = re.search(r"unexpected keyword argument '(\w+)'", error.message)
    if not found or not error.site:
        return
    keyword, line = found[1], error.site.line

    def rewrite(source: Source) -> None:
        for node in source.keywords_at(line, keyword):
            start, end = source.span(node)
            comma = re.compile(rb"(\s*,\s*)?").match(source.content, end)
            assert comma
            source.replace((start, comma.end()), "")

    if keyword in _DISPLAY_ONLY:
        yield Fix(
            "behaviour-kept",
            f"Drop the removed display option {keyword}",
            case.patch(rewrite, error.site.path),
        )


def number_for_tensor(case: Case, error: Error) -> Iterator[Fix]:
    """Early PyTorch took a number or an array for many arguments that must now be tensors."""
    found = re.search(r"argument '(\w+)'.* must be Tensor, not (float|int|numpy\.\w+)", error.message)
    if not found or not error.site:
        return
    keyword, line = found[1], error.site.line

    def convert(source: Source) -> None:
        for node in source.keywords_at(line, keyword):
            source.replace(node.value, f"torch.as_tensor({source.code(node.value)})", "import torch")

    yield Fix("behaviour-kept", f"Pass {keyword} as a tensor", case.patch(convert, error.site.path))


def abstract_collections(case: Case, error: Error) -> Iterator[Fix]:
    def split(source: Source) -> None:
        for statement in source.find(ast.ImportFrom):
            homes = [
                "collections" + ".abc" * bool(re.fullmatch(_ABSTRACT, each.name)) for each in statement.names
            ]
            if statement.module == "collections" and "collections.abc" in homes:
                pairs = zip(homes, statement.names, strict=True)
                source.replace(
                    statement, "; ".join(f"from {home} import {ast.unparse(name)}" for home, name in pairs)
                )

    if re.search(r"cannot import name '\w+' from 'collections'", error.message):
        yield Fix("behaviour-kept", "Import abstract classes from collections.abc", case.patch(split))


def frame_append(case: Case, error: Error) -> Iterator[Fix]:
    """A list's append returns nothing, so one whose value is used is pandas'."""

    def concatenate(source: Source) -> None:
        for call in source.calls(r".*\.append"):
            assert isinstance(call.func, ast.Attribute)
            frame, used = source.code(call.func.value), not isinstance(source.parent(call), ast.Expr)
            if used and len(call.args) == 1 and frame not in ("np", "numpy", "jnp"):
                rows = _as_rows(source.code(call.args[0]), error)
                options = "".join(f", {source.code(each)}" for each in call.keywords)
                source.replace(call, f"pd.concat([{frame}, {rows}]{options})", "import pandas as pd")

    if re.search(r"'(DataFrame|Series)' object has no attribute 'append'", error.message):
        yield Fix("behaviour-kept", "Replace pandas' removed append with concat", case.patch(concatenate))


def _as_rows(added: str, error: Error) -> str:
    if "'Series'" in error.message:
        return added
    if added.startswith(("{", "dict(", "pd.Series(")):
        return f"pd.DataFrame([{added}])"
    return f"pd.DataFrame([{added}] if isinstance({added}, (dict, pd.Series)) else {added})"
