"""The public result types: `face` has those of tracking, and `skin` those of skin analysis.

Coordinates are (x, y) in display pixels, with (0, 0) at the centre of the top-left pixel. Right and
left are the person's.
"""

from facestream.results.face import Contour, Face, FrameResult, Head, Status

__all__ = ["Contour", "Face", "FrameResult", "Head", "Status"]
