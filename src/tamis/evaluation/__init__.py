"""Metrics, and the significance of their differences."""
