"""What jobs keep on disk: the cache, checkpoints, the journal and safe output folders."""
