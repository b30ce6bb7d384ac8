"""Rebuilds a video from one reference frame and each frame's landmarks, and codes those landmarks as a bitstream."""
