import subprocess
import zipfile
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parent.parent.parent
FOLDERS = ("ops", "services", "agents", "eventstore", "schemas")


def test_the_wheel_holds_the_five_folders_under_one_name(tmp_path):
    subprocess.run([find_uv_bin(), "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file())
    assert packed == {f"knockout/{path.relative_to(ROOT)}" for path in files if path.suffix != ".pyc"}
