"""Whole jobs: fitting an ensemble, predicting with it, and comparing optimizers.

Each is imported from its own module, so that a prediction does not wait for what fitting needs.
"""
