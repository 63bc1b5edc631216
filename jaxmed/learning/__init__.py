"""From a recipe's members to a fitted ensemble: what each reads, and how it learns."""
