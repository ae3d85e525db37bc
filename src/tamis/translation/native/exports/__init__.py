"""This package writes a model in the formats that other programs load."""
