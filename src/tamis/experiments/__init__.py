"""This package reads finished runs, to report on them, compare them and study them."""
