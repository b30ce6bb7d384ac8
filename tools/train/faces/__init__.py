"""Trains the detector, the landmark and edge networks, the identity descriptor and the head pose regression."""
