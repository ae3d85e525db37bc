"""The stage `source` checks params.yaml, and hashes the library's code and the user's files."""

from tamis.project.source import run_source

if __name__ == "__main__":
    run_source(__file__)
