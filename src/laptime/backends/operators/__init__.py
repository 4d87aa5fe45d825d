"""How each framework runs an operator: one of the catalogue, or one of its own by name."""
