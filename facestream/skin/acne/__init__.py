"""Acne as a Markov random field on chromophore descriptors, after Liu and Zerubia (2013)."""
