"""One reader for each file format. Each yields rows: source, target, line and own score."""
