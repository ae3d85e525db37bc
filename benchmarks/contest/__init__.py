"""The programs that `make bench` runs in turn."""
