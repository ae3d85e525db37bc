"""These modules write report pages, charts and model cards."""
