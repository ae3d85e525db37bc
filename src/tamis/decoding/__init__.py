"""This package generates tokens from a network, by beam search or by sampling."""
