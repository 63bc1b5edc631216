"""The target that calls each case one of several classes."""

from jaxmed.targets.classes.target import Classes

__all__ = ["Classes"]
