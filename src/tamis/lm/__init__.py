"""This package has the language models: their texts, training, folders, exports and stages."""
