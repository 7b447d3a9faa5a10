"""Working through many cases: in batches, resumably, here or on a cluster."""
