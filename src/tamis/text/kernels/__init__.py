"""Loops over text, in Numba. They take Arrow's bytes and offsets, and tables by code point."""
