"""Pretrained architectures, and the loader of their weights."""
