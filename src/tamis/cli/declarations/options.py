"""The options that commands of more than one group share."""

from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
PageFile = Annotated[
    Path | None, Option(metavar="FILE", help="Also write the result as an offline HTML page.")
]
ClusterAddress = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Do the work on the workers of this Dask scheduler."),
]
