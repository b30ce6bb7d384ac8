"""Output paths, atomic files, writers and the recorder."""
