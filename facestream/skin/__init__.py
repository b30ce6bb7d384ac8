"""Wrinkle and acne detection on a face or on a close-up of skin.

The entry points are `analysis.analyse_skin` for one image and `keyframes.KeyframeAnalyser` for a video.
"""
