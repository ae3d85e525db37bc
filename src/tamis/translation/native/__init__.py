"""This package trains, runs, stores and exports Tamis's own Transformer for translation."""
