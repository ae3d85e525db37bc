"""These Numba kernels loop over many texts.

They take Arrow's UTF-8 bytes and offsets, and tables that are indexed by code point.
"""
