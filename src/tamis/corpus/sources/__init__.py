"""Find and read a corpus: files, folders, the Hub or the demo."""
