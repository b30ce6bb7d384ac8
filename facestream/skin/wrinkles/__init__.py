"""Wrinkles as chains of line segments, after Batool and Chellappa (2012)."""
