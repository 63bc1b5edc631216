"""Run folders: their stored format, a reader for each released one, and their tables and pages."""
