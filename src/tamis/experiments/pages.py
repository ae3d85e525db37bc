"""Pages that need no network and run no script. Whatever goes into one is escaped."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from tamis.storage import write_lines


def write_page(path: Path, template: str, **content: object) -> None:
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
