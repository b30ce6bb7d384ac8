"""Measures accuracy and steadiness on labelled photos and real clips."""
