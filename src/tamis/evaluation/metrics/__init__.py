"""Every `Metric` that a module here defines is used. Nothing else lists them."""
