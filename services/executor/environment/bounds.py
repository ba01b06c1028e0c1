"""What is known about versions that packages' own metadata does not say."""

from collections.abc import Mapping

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

# Building these takes a compiler, libraries and many minutes, so a release without a wheel is passed over.
WHEELS_ONLY = frozenset(
    """
    blis catboost contourpy cvxopt dgl faiss-cpu gensim grpcio h5py jaxlib kiwisolver lightgbm llvmlite lxml
    matplotlib ml-dtypes mxnet numba numexpr numpy onnx onnxruntime opencv-python opencv-python-headless
    pandas pillow pyarrow pywavelets pyzmq rdkit safetensors scikit-image scikit-learn scipy sentencepiece
    spacy statsmodels tables tensorflow tensorflow-cpu thinc tokenizers torch torchaudio torchtext
    torchvision
    """.split()  # noqa: SIM905
)

# Code written for one major version of these does not run on the next.
FRAMEWORKS = frozenset({"tensorflow", "tensorflow-cpu", "keras", "pytorch-lightning"})

# Releases on the left break with later releases of the package on the right, and do not declare it.
_CAPS = [
    ("tensorflow<2.9.1", "protobuf<3.21"),
    ("tensorboard<2.9.1", "protobuf<3.21"),
    ("tensorboardx<2.5.1", "protobuf<3.21"),
    ("tensorflow<2.2", "numpy<1.20"),
    ("tensorflow<2.4", "h5py<3"),
    ("tensorflow<2.12", "numpy<1.24"),
    ("torch<2.3", "numpy<2"),
    ("pandas<2.2.2", "numpy<2"),
    ("scikit-learn<1.4.2", "numpy<2"),
    ("matplotlib<3.8.4", "numpy<2"),
    ("scikit-learn<0.24", "numpy<1.24"),
    ("networkx<2.6", "numpy<1.24"),
    ("networkx<2.6", "decorator<5"),
    ("networkx<2.7", "scipy<1.11"),
    ("pytorch-lightning<1.6", "torchmetrics<0.8"),
    ("pytorch-lightning<2.3", "setuptools<81"),
    ("lightning<2.3", "setuptools<81"),
    ("tensorboard<2.21", "setuptools<81"),
]


def is_pinned(requirement: Requirement) -> bool:
    return pin_of(requirement) is not None


def pin_of(requirement: Requirement) -> str | None:
    exact = [
        each.version for each in requirement.specifier if each.operator == "==" and "*" not in each.version
    ]
    return f"{requirement.name}=={min(exact)}" if exact else None


def loosenings(requirement: Requirement) -> list[Requirement]:
    """The requirement, then ever looser forms: later releases of the same major version, then any."""
    exact = [
        Version(each.version.removesuffix(".*"))
        for each in requirement.specifier
        if each.operator in ("==", "~=")
    ]
    bounds = [f">={version.public},<{version.major + 1}" for version in exact[:1]]
    if requirement.name not in FRAMEWORKS:
        bounds.append("")
    elif exact:
        bounds.append(f"=={exact[0].major}.*")
    return list(dict.fromkeys([requirement, *(with_bounds(requirement, each) for each in bounds)]))


def without_pin(requirement: Requirement) -> Requirement:
    ranges = (str(each) for each in requirement.specifier if each.operator != "==" or "*" in each.version)
    return with_bounds(requirement, ",".join(ranges))


def with_bounds(requirement: Requirement, bounds: str) -> Requirement:
    changed = Requirement(str(requirement))
    changed.specifier = SpecifierSet(bounds)
    return changed


def undeclared_caps(versions: Mapping[str, str]) -> list[str]:
    """The caps that apply to these versions, if any of them is broken."""

    def holds(text: str) -> bool | None:
        requirement = Requirement(text)
        version = versions.get(requirement.name)
        return None if version is None else requirement.specifier.contains(version, prereleases=True)

    caps = [cap for old, cap in _CAPS if holds(old)]
    return caps if False in map(holds, caps) else []
