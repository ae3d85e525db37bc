"""Translation: its training task, model folder, exports and stages."""
