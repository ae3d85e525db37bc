"""This package reads a corpus from any source and format, and keeps it as Parquet tables."""
