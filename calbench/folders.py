"""Output folders. calbench writes only into an empty folder, or one that it made."""

from pathlib import Path

from calbench.errors import CalbenchError

MARKER = ".calbench"
RECORDS = {"run.json": "a run", "comparison.json": "a comparison"}


def check(folder: Path, record: str) -> None:
    """`record` is the file that says what the folder is to hold. One kind never overwrites another."""
    for name, kind in RECORDS.items():
        if name != record and (folder / name).is_file() and (folder / MARKER).is_file():
            raise CalbenchError(f"{folder} holds {kind}. Give --out a new or empty folder.")
    if folder.exists() and not folder.is_dir():
        raise CalbenchError(f"{folder} is a file. Give --out a new or empty folder.")
    if folder.is_dir() and not (folder / MARKER).is_file() and any(folder.iterdir()):
        raise CalbenchError(
            f"{folder} holds files that calbench did not make. Give --out a new or empty folder."
        )


def claim(folder: Path, record: str) -> None:
    """Make the folder ready to be written to, or refuse it."""
    try:
        check(folder, record)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARKER).touch()
    except OSError as error:
        raise CalbenchError(
            f"Cannot write to {folder}: {error.strerror}. Give --out another folder."
        ) from None
