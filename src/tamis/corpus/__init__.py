"""Sources, file formats and splits, all ending in Parquet tables."""
