"""The layers that trunks and networks are built from."""
