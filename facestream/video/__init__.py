"""Video input and output: demuxing, decoding, timestamps, audio, cameras and encoding.

The entry points are `source.VideoSource`, `sink.VideoSink`, `camera.open_camera` and `capture.CaptureThread`.
"""
