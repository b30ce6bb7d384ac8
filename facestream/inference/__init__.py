"""The int8 inference runtime, and the trained networks in `weights/`."""
