"""Output folders. calbench writes only into an empty folder, or one that it made."""

from pathlib import Path

from calbench.errors import CalbenchError

MARKER = ".calbench"


def check(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise CalbenchError(f"{folder} is a file. Give --out a new or empty folder.")
    if folder.is_dir() and not (folder / MARKER).is_file() and any(folder.iterdir()):
        raise CalbenchError(
            f"{folder} holds files that calbench did not make. Give --out a new or empty folder."
        )


def claim(folder: Path) -> None:
    """Make the folder ready to be written to, or refuse it."""
    try:
        check(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARKER).touch()
    except OSError as error:
        raise CalbenchError(
            f"Cannot write to {folder}: {error.strerror}. Give --out another folder."
        ) from None
