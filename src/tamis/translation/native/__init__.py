"""Tamis's own Transformer as a translation model: training, search, folder and exports."""
