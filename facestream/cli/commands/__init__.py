"""The options and the help text of each command."""
