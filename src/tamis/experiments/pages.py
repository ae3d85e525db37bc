"""Pages that need no network and run no script. Whatever goes into one is escaped."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from tamis.errors import UserError
from tamis.storage import write_lines


def refuse_overwriting(path: Path) -> None:
    """A page may replace an earlier one, and no other file."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as stream:
            start = stream.read(2**16)
        if not (start.startswith(b"<!doctype html>") and " · Tamis</title>".encode() in start):
            raise UserError(f"{path} exists, and is no page of Tamis's. Move it, or name another.")


def write_page(path: Path, template: str, **content: object) -> None:
    refuse_overwriting(path)
    templates = Environment(
        loader=PackageLoader("tamis.experiments"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["count"] = "{:,}".format
    templates.filters["percent"] = "{:.1%}".format
    templates.globals["zip"] = zip
    write_lines(path, [templates.get_template(template).render(content)])
