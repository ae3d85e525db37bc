"""This package finds and reads a corpus: from files, from folders, from the Hub or the demo."""
