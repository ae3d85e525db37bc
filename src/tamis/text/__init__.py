"""This package handles text in any language: lines, spans, numbers, sentences and their keys."""
