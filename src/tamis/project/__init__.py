"""What spans both pipelines: all params, the stage `source`, `tamis init` and `tamis upgrade`."""
