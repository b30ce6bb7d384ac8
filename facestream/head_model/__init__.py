"""A 3D morphable head, its fit to 68 landmarks, and pose-independent measures of expression."""
