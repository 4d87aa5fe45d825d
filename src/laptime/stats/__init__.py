"""Summaries of samples, and the judge that turns them into a verdict."""
