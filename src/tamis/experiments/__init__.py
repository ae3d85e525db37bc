"""Reports, comparisons and studies."""
