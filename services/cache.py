"""Where things that outlive a study are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("KNOCKOUT_CACHE") or user_cache_path("knockout")).resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
