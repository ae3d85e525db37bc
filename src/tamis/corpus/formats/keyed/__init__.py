"""This package parses files whose texts have keys, for corpora and for documents."""
