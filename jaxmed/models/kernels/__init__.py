"""Convolution and pooling, in the forms that each device runs fastest."""
