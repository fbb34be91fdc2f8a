"""Where perfcore keeps its files, and how it writes them."""

import os
import uuid
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent


def home() -> Path:
    """The folder for environments, Pythons and compiled code."""
    return Path(os.environ.get("PERFCORE_HOME") or user_cache_path("perfcore")).expanduser().absolute()


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that a kill or a full disk leaves the old one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
