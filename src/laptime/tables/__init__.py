"""The one table type, and each format it is shown in."""
