"""The stages between the tracker and the outputs."""
