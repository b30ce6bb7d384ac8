"""Face tracking: warm starts, smoothing, loss and re-detection, and identity assignment."""
