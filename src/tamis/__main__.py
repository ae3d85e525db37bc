"""`python -m tamis` is the `tamis` command."""

from tamis.cli.main import app

app(prog_name="tamis")
