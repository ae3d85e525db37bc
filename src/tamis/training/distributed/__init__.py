"""This package trains one model on several processes and nodes."""
