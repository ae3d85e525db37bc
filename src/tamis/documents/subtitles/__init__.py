"""This package translates SRT and WebVTT files."""
