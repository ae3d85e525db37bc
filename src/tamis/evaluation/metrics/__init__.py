"""Every `Metric` that a module here defines is found automatically. There is no registry."""
