"""Profiles: the readers of profilers' files, self time, and blame."""
