"""This package defines the neural networks, the n-gram models and their folders."""
