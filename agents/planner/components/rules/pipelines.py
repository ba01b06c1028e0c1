"""Steps that are listed for a library to run: Keras layers, transforms and scikit-learn pipelines."""

import ast
import re
from collections.abc import Iterator

from knockout.agents.planner.components.candidate import Candidate
from knockout.agents.planner.components.flow import Flow
from knockout.agents.planner.components.source import Code, name_of
from knockout.agents.planner.components.vocabulary import ACTIVATIONS, layer_kind, phrase
from knockout.schemas.trace import Visit

KERAS = ("keras", "tensorflow", "tf_keras")
LISTS = ("Sequential", "Compose", "Pipeline", "make_pipeline")
# Those that keep an example's size. A crop does so only where it pads first.
AUGMENTATION = re.compile(
    r"Random(\w*Flip|Rotation|Affine|Erasing|Grayscale|Perspective|Zoom|Translation|Contrast|Brightness)"
    r"|ColorJitter|Gaussian(Blur|Noise)|\w+Augment\w*|Cutout"
)
OPTIONAL_STEP = re.compile(
    r"\w+Scaler|Normalizer|PCA|TruncatedSVD|PolynomialFeatures|Select\w+|TfidfTransformer"
)
BOUNDED = ("sigmoid", "tanh", "softplus")  # on a last layer these are a contract with the loss


def listed_steps(flow: Flow) -> Iterator[Candidate]:
    for code, node, visit in flow.calls():
        found, entry = _step(node, visit), _entry(code)
        if found and entry:
            kind, name = found
            yield Candidate(
                name=name,
                kind=kind,
                operator="remove-step",
                change=f"remove {ast.unparse(node.func)}",
                prior=0.5,
                targets=[entry.target()],
            )


def activation_keywords(flow: Flow) -> Iterator[Candidate]:
    """Keras's `Dense(64, activation="relu")`."""
    layers = [(c, v) for c, _, v in flow.calls() if v.module.startswith(KERAS) and c.operand("activation")]
    weighted = [c for c, _, v in flow.calls() if re.fullmatch(r"Dense|Conv\w+", v.callee)]
    last = {(code.file, code.scope, code.function): code for code in weighted}
    for code, visit in layers:
        given = code.operand("activation")
        name = given.value if isinstance(given, ast.Constant) else name_of(given)
        if given and name in ACTIVATIONS and name not in BOUNDED and code not in last.values():
            yield Candidate(
                name=f"{ACTIVATIONS[name]} activation",
                kind="activation",
                operator="set-value",
                change=f"no activation in {visit.callee}",
                prior=0.6,
                targets=[code.at(given).target(value="None")],
                scope=code.scope,
            )


def _step(node: ast.Call, visit: Visit) -> tuple[str, str] | None:
    pads = visit.callee == "RandomCrop" and len(node.args) + len(node.keywords) > 1
    if AUGMENTATION.fullmatch(visit.callee) or pads:
        return "augmentation", phrase(visit.callee)
    if visit.callee == "Normalize":
        return "preprocessing", "input normalisation"
    if visit.module.startswith("sklearn") and OPTIONAL_STEP.fullmatch(visit.callee):
        return "preprocessing", visit.callee
    if not visit.module.startswith(KERAS):
        return None
    named = node.args[0] if visit.callee == "Activation" and node.args else None
    callee = str(named.value) if isinstance(named, ast.Constant) else visit.callee
    return None if callee in BOUNDED else layer_kind(callee)


def _entry(code: Code) -> Code | None:
    """The element, argument or statement that puts this step in its list."""
    parent = code.parent
    match parent:
        case ast.Tuple(elts=[ast.Constant(str()), _]):
            return _entry(code.at(parent))
        case ast.List(elts=[_, _, *_]):
            holder = code.at(parent).parent
            holder = code.at(holder).parent if isinstance(holder, ast.keyword) else holder
            return code if isinstance(holder, ast.Call) and name_of(holder) in LISTS else None
        case ast.Call(args=[_, _, *_]) if name_of(parent) == "make_pipeline":
            return code
        case ast.Call(args=[only]) if name_of(parent) in ("add", "append") and only is code.node:
            statement = code.at(parent).parent
            return code.at(statement) if isinstance(statement, ast.Expr) else None
    return None
