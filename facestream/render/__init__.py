"""Draws overlays, timings and charts.

The entry points are `overlay.draw` and `skin.draw_skin`; both draw through `canvas.Canvas`.
"""
