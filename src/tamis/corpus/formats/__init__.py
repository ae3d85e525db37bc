"""This package reads, copies and writes the file formats of a corpus, with one module for each.

`base.py` says what a format must do, and `registry.py` lists the formats.
"""
