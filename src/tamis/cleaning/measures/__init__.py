"""Every `Measure` and `Rule` that a module here defines is found automatically."""
