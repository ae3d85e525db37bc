"""This package translates the prose of Markdown and HTML, which may hold each other."""
