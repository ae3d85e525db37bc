"""Write HTML pages that can be opened without a network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tamis.common.files import write_lines
from tamis.common.installation import TEMPLATES
from tamis.errors import UserError


def refuse_overwriting(path: Path) -> None:
    """Raise if `path` is a file that is neither empty nor an HTML page that Tamis wrote."""
    if not (path.is_file() and path.stat().st_size):
        return
    with path.open("rb") as stream:
        start = stream.read(2**16)
    is_our_page = start.startswith(b"<!doctype html>") and " · Tamis</title>".encode() in start
    if not is_our_page:
        raise UserError(f"{path} exists, and is no page of Tamis's. Move it, or name another.")


def write_page(path: Path, template: Path, **content: object) -> None:
    """Fill in a Jinja template, which may extend `base.html`, and write the page."""
    refuse_overwriting(path)
    loader = FileSystemLoader([template.parent, Path(__file__).with_name(TEMPLATES)])
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.trim_blocks = True
    templates.lstrip_blocks = True
    templates.filters["count"] = "{:,}".format
    templates.filters["percent"] = "{:.1%}".format
    templates.globals["zip"] = zip
    write_lines(path, [templates.get_template(template.name).render(content)])
