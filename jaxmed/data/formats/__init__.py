"""A decoder for each format of image file."""
