"""The core types and their file format."""
