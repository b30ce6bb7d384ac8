"""The window of `live` and `track --show`, and its panels."""
