"""Runs jobs: video files, cameras, photos and batches, with resume and replay."""
