"""Code that insists on a GPU. The patches still use one where there is one."""

import ast
import re
from collections.abc import Iterator

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.coder.repairs.source import Source
from knockout.agents.programs.errors import Error

NO_GPU = re.compile(
    r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|no CUDA-capable"
    r"|CUDA driver version is insufficient"
    r"|deserialize object on a CUDA device|torch\.cuda\.\w+Tensor not available|invalid type: 'torch\.cuda"
    r"|attribute '_cuda_\w+'|without ATen_cuda|arguments from the 'CUDA' backend|requested (gpu|GPU)"
    r"|No supported gpu backend|(GPU|CUDA)Accelerator.? can ?not run|GPUs requested but none"
    r"|Invalid device id"
    r"|(CUDA|cuda|GPU)s? (is |are )?(not |un)available|[Nn]o (GPU|CUDA)|assert .*cuda\.is_available"
    r"|libcuda\.so"
)
_HAVE_GPU = "torch.cuda.is_available()"
_TORCH = "import torch"
_DEVICE = f'"cuda" if {_HAVE_GPU} else "cpu"'
_GPU_SWITCH = re.compile(r"(use_?|enable_|is_|on_)?(cuda|gpu)", re.I)
_GPU_ONLY_CALLS = (
    r"torch\.cuda\.(set_device|synchronize|init|reset_\w+|set_per_process_memory_fraction)"
    r"|torch\.set_default_tensor_type"
)
_GPU_QUERIES = r"torch\.cuda\.(current_device|get_device_name|(max_)?memory_\w+)"


def absent_gpu(case: Case, error: Error) -> Iterator[Fix]:
    if not NO_GPU.search(error.text):
        return
    asked = r"""(?m)((?:--|\b)(?:device|accelerator)["']?\s*[=: ]\s*["']?)(?:cuda(?::\d+)?|gpu)\b"""
    yield case.reword("behaviour-kept", "Ask for the CPU: this machine has no GPU", asked, r"\1cpu")
    counted = (
        r"""(?m)((?:--|\b)(?:n_?gpus?|num_gpus|gpus)["']?\s*[=: ]\s*)(?:-?[1-9][\d,]*|0,[\d,]*|\[[\d, ]+\])"""
    )
    yield case.reword("behaviour-kept", "Ask for no GPUs: this machine has none", counted, r"\g<1>0")
    switched = r"""(?mi)(\b(?:use_?)?(?:cuda|gpu)["']?\s*[=:]\s*)true\b"""
    yield case.reword("behaviour-kept", "Switch the GPU off: this machine has none", switched, r"\1false")
    flagged = r" --(?:use[-_])?(?:cuda|gpu)(?=\s+--|\s*$|\s*[&;|])"
    yield case.reword(
        "behaviour-kept", "Drop the flag that asks for a GPU: this machine has none", flagged, ""
    )
    for guarded in (False, True):
        edits = case.patch(lambda source, guarded=guarded: _make_optional(source, guarded))  # type: ignore[misc]
        scope = " in code that a flag guards" * guarded
        yield Fix("behaviour-kept", f"Use CUDA only where it is available{scope}", edits)


def absent_gpu_number(case: Case, error: Error) -> Iterator[Fix]:
    """The author had nine GPUs, and this machine has fewer."""

    def use_first(source: Source) -> None:
        for node in _device_names(source):
            source.replace(node, '"cuda:0"')
        source.substitute(r"(\.cuda|cuda\.set_device)\([^()]+\)", r"\1(0)")

    if re.search(r"invalid device ordinal|on CUDA device \d+ but torch.cuda.device_count", error.text):
        yield case.reword("behaviour-kept", "Use the first GPU", r"cuda:\d+", "cuda:0", case.patch(use_first))


def _make_optional(source: Source, guarded: bool) -> None:
    def wanted(node: ast.AST) -> bool:
        tests = [
            ast.unparse(each.test) for each in source.ancestors(node) if isinstance(each, ast.If | ast.IfExp)
        ]
        if any("is_available" in test for test in tests):
            return False
        return guarded or not any(re.search("cuda|gpu", test, re.I) for test in tests)

    for name in filter(wanted, _device_names(source)):
        choice = f'{source.code(name)} if {_HAVE_GPU} else "cpu"'
        bare = isinstance(source.parent(name), ast.Assign | ast.Call | ast.keyword | ast.arguments | ast.Dict)
        source.replace(name, choice if bare else f"({choice})", _TORCH)
    for call in filter(wanted, source.find(ast.Call)):
        _make_call_optional(source, call)
    for attribute in filter(wanted, source.find(ast.Attribute)):
        if re.fullmatch(r"torch\.cuda\.\w+Tensor", source.code(attribute)):
            source.replace(
                attribute, f"({source.code(attribute)} if {_HAVE_GPU} else torch.{attribute.attr})"
            )
    for statement in source.find(ast.Assert):
        if source.code(statement.test) == _HAVE_GPU:
            source.replace(statement, "pass")
    for name_, value in _named_constants(source):
        if value.value is True and _GPU_SWITCH.fullmatch(name_) and wanted(value):
            source.replace(value, _HAVE_GPU, _TORCH)
        elif name_ == "gpus" and value.value:
            source.replace(value, f"{source.code(value)} if {_HAVE_GPU} else 0", _TORCH)
        elif name_ == "accelerator" and value.value == "gpu":
            source.replace(value, '"auto"')


def _make_call_optional(source: Source, call: ast.Call) -> None:
    function = ast.unparse(call.func)
    if isinstance(call.func, ast.Attribute) and call.func.attr == "cuda":
        start = source.span(call.func)[1] - len("cuda")
        source.replace((start, source.span(call)[1]), f"to({_DEVICE})", _TORCH)
    elif re.fullmatch(_GPU_ONLY_CALLS, function) and "cuda" in source.code(call):
        source.replace(call, f"{_HAVE_GPU} and {source.code(call)}")
    elif re.fullmatch(_GPU_QUERIES, function):
        otherwise = "0" if "memory" in function else '"cpu"'
        source.replace(call, f"({source.code(call)} if {_HAVE_GPU} else {otherwise})")
    elif function == "torch.load" and len(call.args) == 1:
        source.add_keyword(call, "map_location", f'None if {_HAVE_GPU} else "cpu"')


def _device_names(source: Source) -> Iterator[ast.expr]:
    """Expressions such as "cuda", "cuda:" + str(n) and f"cuda:{n}", where they choose a device."""
    for constant, value in source.strings():
        if not re.fullmatch(r"cuda(:(\d*|%[dis]|\{\w*\}))?", value):
            continue
        node: ast.expr = constant
        while isinstance(parent := source.parent(node), ast.JoinedStr | ast.BinOp | ast.Attribute) or (
            isinstance(parent, ast.Call) and parent.func is node
        ):
            node = parent
        call = source.parent(parent) if isinstance(parent, ast.keyword) else parent
        function = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
        if function.endswith("add_argument"):
            chooses = isinstance(parent, ast.keyword) and parent.arg == "default"
        else:
            chooses = not re.search(r"autocast|Scaler|startswith|attr$|\.get$|print|DEFINE", function)
        compared = any(isinstance(each, ast.Compare) for each in source.ancestors(node))
        key = isinstance(parent, ast.Subscript) or (isinstance(parent, ast.Dict) and node in parent.keys)
        if chooses and not compared and not key and not isinstance(parent, ast.List | ast.Set):
            yield node


def _named_constants(source: Source) -> Iterator[tuple[str, ast.Constant]]:
    """Constants given to a keyword, a variable, an attribute or a flag's default."""
    for value in source.find(ast.Constant):
        parent = source.parent(value)
        call = source.parent(parent) if parent else None
        if (
            isinstance(parent, ast.keyword)
            and parent.arg == "default"
            and isinstance(call, ast.Call)
            and call.args
        ):
            yield ast.unparse(call.args[0]).strip("'-").replace("-", "_"), value
        elif isinstance(parent, ast.keyword):
            yield parent.arg or "", value
        elif isinstance(parent, ast.Assign):
            yield ast.unparse(parent.targets[0]).rpartition(".")[2], value
