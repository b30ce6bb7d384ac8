"""Parses and prints, and decides nothing."""
