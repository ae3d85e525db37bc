"""Run a function on each shard of a corpus, in threads or on a Dask cluster."""
