"""Writes a document into a folder in every format."""

from pathlib import Path

from calbench import folders
from calbench.files import replacing, write_text
from calbench.reporting.document import Document, Figure, flattened
from calbench.reporting.html import to_html
from calbench.reporting.latex import to_latex
from calbench.reporting.markdown import to_markdown
from calbench.reporting.plots import render
from calbench.reporting.text import slug


def publish(document: Document, folder: Path) -> None:
    """report.md, report.html, tables.tex and figures/. The caller has made sure that the folder is ours."""
    drawn: dict[Figure, bytes] = {}
    paths: dict[Figure, str] = {}
    written: list[str] = []
    for figure in (block for block in flattened(document.blocks) if isinstance(block, Figure)):
        name = slug(figure.name)
        name += f"-{len(paths) + 1}" * (f"{name}.svg" in written)
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        for suffix, content in zip(figure.formats, render(figure, *figure.formats), strict=True):
            with replacing(folder / "figures" / f"{name}.{suffix}") as draft:
                draft.write_bytes(content)
            written.append(f"{name}.{suffix}")
            drawn.setdefault(figure, content)
        paths[figure] = f"figures/{name}.svg"
    folder.mkdir(parents=True, exist_ok=True)
    _remove_stale_figures(folder, written)
    write_text(folder / "report.md", to_markdown(document, paths))
    write_text(folder / "report.html", to_html(document, drawn))
    write_text(folder / "tables.tex", to_latex(document))


def _remove_stale_figures(folder: Path, written: list[str]) -> None:
    """The marker lists the figures that calbench wrote, so that the user's own are left alone."""
    marker = folder / folders.MARKER
    earlier = marker.read_text("utf-8", errors="replace").split() if marker.is_file() else []
    for path in folder.glob("figures/*"):
        if path.name in earlier and path.name not in written:
            path.unlink()
    write_text(marker, "".join(f"{name}\n" for name in written))
