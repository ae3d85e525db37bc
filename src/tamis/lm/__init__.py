"""Language models: their texts, training task, model folder, exports and stages."""
