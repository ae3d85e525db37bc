"""Tamis trains translation models from scratch and measures whether a change helped."""
