"""This package fills and updates XLIFF files."""
