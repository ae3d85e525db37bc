"""This package translates files whose texts have keys: JSON, YAML and Android's strings."""
