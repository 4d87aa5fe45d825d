"""Operators: their configs, the catalogue, and how a backend's result is checked and rated."""
