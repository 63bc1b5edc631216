"""How a model is obtained."""
