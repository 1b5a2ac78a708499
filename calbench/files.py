"""Where calbench keeps things, and how it writes a file without ever leaving half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE_MARKER = "CALBENCH-CACHE"


def cache_root() -> Path:
    if moved := os.environ.get("CALBENCH_CACHE_DIR"):
        return Path(moved).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("calbench")


def cache_folder(name: str) -> Path:
    """A folder in the cache that is calbench's alone, marked so that `cache clear` may remove it."""
    folder = cache_root() / f"calbench-{name}"
    if not (folder / CACHE_MARKER).exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / CACHE_MARKER).touch()
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only if the block finishes."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
