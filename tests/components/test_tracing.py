import pytest

MODEL = "class Model:\n    def fit(self): pass\n    def predict(self): pass\nmodel = Model()\nn = 0\n"


@pytest.mark.parametrize(
    ("loop", "steps", "cut", "endless"),
    [
        ("for i in range(999):\n model.fit(); n += 1", 3, True, False),
        ("for i in range(3):\n model.fit(); n += 1", 3, False, False),
        ("for i in range(999):\n n += 1\nmodel.fit()", 999, False, False),
        ("for i in range(9):\n for j in range(9):\n  model.fit(); n += 1", 6, True, False),
        ("for name in ['a', 'b', 'c', 'd', 'e']:\n model.fit(); n += 1", 5, False, False),
        ("Model.backward = Model.fit\nfor i in range(999):\n model.backward(); n += 1", 3, True, False),
        ("while True:\n model.fit(); n += 1", 3, True, True),
        ("limit = -1\nwhile True:\n model.fit(); n += 1\n if limit >= 0 and n > limit: break", 3, True, True),
        (
            "limit = 50\nwhile True:\n model.fit(); n += 1\n if limit >= 0 and n > limit: break",
            3,
            True,
            False,
        ),
        ("for i in range(1, 999):\n model.fit()\n if i % 500 == 0: n += 1", 1, True, False),
    ],
)
def test_cuts_only_loops_that_train(smoke, loop, steps, cut, endless):
    run = smoke({"train.py": f"{MODEL}{loop}\nprint(n)\n"})
    assert (run.out, run.report["cut"], run.report["endless"]) == (f"{steps}\n", cut, endless)


def test_keeps_the_meaning_of_a_program(smoke):
    program = """
import numpy as np
class Base:
    def size(self): return 1
class Child(Base):
    __hidden = 2
    def size(self): return super().size() + self.__hidden + len(locals())
array = np.zeros(2) + 1
array.resize(4)
match Child().size():
    case -1: print("no")
    case size: print(size, array.sum(), [y for x in range(3) if (y := x * 2)], f"{size + 1=}")
"""
    assert smoke({"train.py": program}).out == "5 2.0 [2, 4] size + 1=6\n"


def test_tracebacks_keep_their_lines(smoke):
    run = smoke({"train.py": "import part\npart.f(0)\n", "part.py": "def f(x):\n\n    return 1 / x\n"})
    assert 'part.py", line 3, in f' in run.err
    assert run.report["files"] == ["part.py", "train.py"]


def test_patches_keep_line_ends_and_byte_order_marks(smoke, ablate):
    files = {
        "train.py": "\ufeffimport argparse, yaml\r\nparser = argparse.ArgumentParser()\r\n"
        "parser.add_argument('--no-gate', action='store_true')\r\n"
        "é = 1; args = parser.parse_args()\r\n"
        "print(args.no_gate, yaml.safe_load(open('a.yaml', 'rb'))['use_bias'])\r\n",
        "a.yaml": "\ufeffuse_bias: true  # é\r\nuse_other: true\r\n",
    }
    _, trees = ablate(files, smoke(files).trace)
    assert set(trees) == {"gate", "bias"}
    assert trees["bias"]["a.yaml"] == files["a.yaml"].replace("true", "false", 1).encode()
    patched = trees["gate"]["train.py"]
    assert patched.startswith(b"\xef\xbb\xbf")
    assert patched.count(b"\n") == patched.count(b"\r\n")
    assert smoke({"train.py": patched.decode()}).out == "True True\n"
