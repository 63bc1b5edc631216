"""Checks on a data set: duplicates, shortcuts, overlap with a run, and weak tests."""
