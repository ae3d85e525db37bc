"""Both pipelines together: all params, the stage `source`, `tamis init` and `tamis upgrade`."""
