"""The face detector and the 68-point landmark predictor."""
