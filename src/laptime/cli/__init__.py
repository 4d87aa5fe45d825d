"""Arguments and exit codes; one file for each command."""
