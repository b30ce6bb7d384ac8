"""How the eyelid landmarks of a turned head differ from a projection of the eyelids.

Yaw does not change the height of an eye, but the labels from which the landmark network learns narrow with it. The
labels of a hidden eye are not measurements. `turn` is the sine of the yaw from the line of sight, and is positive when
the person's left eye is the far one.
"""

from facestream.jit.compiler import jit_kernel

UPPER_EYELID_LANDMARKS, LOWER_EYELID_LANDMARKS = (37, 38, 43, 44), (41, 40, 47, 46)  # pairs; the right eye's first
# The fraction of the gap that is lost in profile, fitted to the training labels of nine people in Pointing'04.
_NEAR_NARROWING, _FAR_NARROWING = 0.29, 0.5
_HIDING_START, _HIDING_END = 0.71, 0.82  # the sines of 45 and 55 degrees


@jit_kernel
def compute_gap_ratios(turn: float) -> tuple[float, float]:
    """Return the labelled eyelid gap over the true one, for the right eye and for the left."""
    near, far = 1 - _NEAR_NARROWING * turn * turn, 1 - _FAR_NARROWING * turn * turn
    return (near, far) if turn > 0 else (far, near)


@jit_kernel
def replace_hidden_eye(right: float, left: float, turn: float) -> tuple[float, float]:
    """Return a value of each eye, with the far eye's blended into the near eye's as the nose hides it."""
    difference = (left - right) * min(max((abs(turn) - _HIDING_START) / (_HIDING_END - _HIDING_START), 0.0), 1.0)
    return (right, left - difference) if turn > 0 else (right + difference, left)
