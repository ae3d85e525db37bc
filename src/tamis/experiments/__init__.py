"""This part reads finished runs, and reports on them, compares them and studies them."""
