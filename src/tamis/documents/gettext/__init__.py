"""This package fills and updates PO and POT files."""
