"""A Gaussian prior on how the nodes of the control mesh move.

Its covariance is the sum of an affine function of each node's 3D position, which includes every rotation under weak
perspective, the head model's expression shapes, and a smooth residual. Its posterior mean removes noise from the
landmarks and moves all other nodes. Its principal components are the transform of the bitstream.
"""

import numpy as np

from facestream.geometry import Floats, Points
from facestream.head_model.model import EXPRESSION_COUNT, JAW_LANDMARK_COUNT, LANDMARK_COUNT, load_head_model
from facestream.head_model.openness import CLOSED_EYELID_GAP_MM
from facestream.synthesis.control_mesh import HEAD_RING, LASH_L, LASH_R, OUTER_RING, build_control_mesh, fit_mean_face

# Standard deviations: of the translation in mm, and of the other rigid displacements for each mm of the position.
_TRANSLATION_SD, _SIMILARITY_SD, _SHEAR_SD, _ROTATION_SD = 20.0, 0.08, 0.01, 0.1
_DEFAULT_EXPRESSION_SD = 0.06
_EXPRESSION_SDS = {"jaw_open": 0.3, "eye_blink": 0.4, "mouth_smile": 0.15, "eye_look": 0.0}
_RESIDUAL_SD_MM, _RESIDUAL_LENGTH_MM = 0.5, 15.0
_NOISE_MM = np.repeat([0.9, 0.7, 1.0, 1.4, 1.0, 1.2], [17, 10, 9, 12, 12, 8])  # jaw, brows, nose, eyes and both lips
_LOCATION_RESIDUAL_SD_MM, _LOCATION_NOISE_MM = 4.0, 0.3  # for the step from the mean head to the reference face

_MAX_NECK_LAG_MM = 15.0  # beyond which the neck follows the head fully, so that its triangles do not fold
_OUTER_RING_GROWTH = 2.0  # pixels of radius for each pixel that the head has moved, so that the head stays inside
# For each eye: the upper eyelid, the lower eyelid below it, and the nodes above the lashes.
_EYELIDS = np.array([[[37, 38], [41, 40], LASH_R], [[43, 44], [47, 46], LASH_L]])
# A landmark predictor leaves a gap in a closed eye. Between these fractions of the reference's gap, it is removed.
_CLOSING_START, _CLOSING_END = 0.8, 0.55


class FaceMotion:
    """The control mesh on one face of the reference frame.

    Attributes
    ----------
    nodes
        The nodes in the reference frame, in pixels.
    triangles
        Those of the control mesh, from far to near in the reference frame's view.
    axis
        The size of a millimetre in pixels, with the face's roll as its argument.
    """

    def __init__(self, reference_landmarks: Points) -> None:
        mesh = build_control_mesh()
        origin, self.axis = fit_mean_face(reference_landmarks)
        covariance = _compute_covariance(mesh.nodes, _LOCATION_RESIDUAL_SD_MM)
        gain = _compute_gain(covariance, np.full(LANDMARK_COUNT, _LOCATION_NOISE_MM))
        deviations = (reference_landmarks - origin) / self.axis - mesh.nodes[:LANDMARK_COUNT]
        local_nodes = mesh.nodes + _apply_gain(gain, deviations)
        local_nodes[OUTER_RING] = mesh.nodes[OUTER_RING] + (local_nodes - mesh.nodes)[HEAD_RING].mean()
        self.nodes: Points = origin + self.axis * local_nodes
        self.nodes[:LANDMARK_COUNT] = reference_landmarks
        depths = _compute_view_depths(local_nodes)[mesh.triangles].max(axis=1)
        self.triangles = mesh.triangles[np.argsort(-depths, kind="stable")]
        self._covariance = _compute_covariance(local_nodes, _RESIDUAL_SD_MM)
        self._gain = _compute_gain(self._covariance, _NOISE_MM)

    def deform_mesh(self, landmarks: Points) -> tuple[Points, Points]:
        """Return the nodes in the reference frame, and their most probable positions in a frame with `landmarks`."""
        displacements = self.axis * _apply_gain(self._gain, (landmarks - self.nodes[:LANDMARK_COUNT]) / self.axis)
        lags = (1 - build_control_mesh().mobility) * displacements
        lags[HEAD_RING] /= np.hypot(1, abs(lags[HEAD_RING] / self.axis) / _MAX_NECK_LAG_MM)
        displacements -= lags
        sources = self.nodes.copy()
        outward = np.sign(sources[OUTER_RING] - sources[OUTER_RING].mean())
        sources[OUTER_RING] += _OUTER_RING_GROWTH * abs(displacements[HEAD_RING]).max() * outward
        targets = sources + displacements
        self._close_eyelids(targets, landmarks)
        return sources, targets

    def compute_basis(self, component_count: int) -> Points:
        """Return the principal displacements of the landmarks, shape (component_count, 68), orthonormal in pixels."""
        size = 2 * LANDMARK_COUNT
        vectors = np.linalg.eigh(self._covariance[:size, :size]).eigenvectors[:, : -component_count - 1 : -1].T
        signs = np.sign(vectors @ np.sqrt(np.arange(size)))  # LAPACK's own signs differ between builds
        return np.ascontiguousarray(vectors * signs[:, None]).view(np.complex128) * np.sign(self.axis)

    def _close_eyelids(self, targets: Points, landmarks: Points) -> None:
        scale = targets[HEAD_RING].std() / self.nodes[HEAD_RING].std()
        for upper, lower, lashes in _EYELIDS:
            reference_gap_mm = abs((self.nodes[lower] - self.nodes[upper]).mean() / self.axis)
            gap_mm = abs((landmarks[lower] - landmarks[upper]).mean() / self.axis) / scale
            start_mm = _CLOSING_START * reference_gap_mm
            end_mm = min(max(_CLOSING_END * reference_gap_mm, CLOSED_EYELID_GAP_MM), 0.85 * start_mm)
            if gap_mm < start_mm:
                shifts = min((start_mm - gap_mm) / (start_mm - end_mm), 1.0) * (targets[lower] - targets[upper])
                targets[upper] += shifts
                targets[lashes] += shifts


def _compute_covariance(nodes: Points, residual_sd_mm: float) -> Floats:
    """Return the covariance of all nodes' displacements with the landmarks', with x and y interleaved."""
    mesh = build_control_mesh()
    centred, depths = nodes - nodes[:LANDMARK_COUNT].mean(), _compute_view_depths(nodes)
    translation = np.full_like(nodes, _TRANSLATION_SD)
    fields = np.array([translation, _SIMILARITY_SD * centred, _ROTATION_SD * depths, _SHEAR_SD * centred.conj()])
    rigid = np.r_[fields, 0.9j * fields].view(float).T  # unequal, since equal eigenvalues leave the basis undefined
    expression_sds = load_head_model().map_expression_prefixes(_EXPRESSION_SDS, _DEFAULT_EXPRESSION_SD)
    factors = np.c_[rigid, mesh.expressions.reshape(-1, EXPRESSION_COUNT) * expression_sds]
    distances = abs(nodes[:, None] - nodes[:LANDMARK_COUNT]) / _RESIDUAL_LENGTH_MM
    residual = residual_sd_mm**2 * (1 + distances) * np.exp(-distances)
    return factors @ factors[: 2 * LANDMARK_COUNT].T + np.kron(residual, np.eye(2))


def _compute_view_depths(nodes: Points) -> Floats:
    """Return each node's depth along the viewing direction in mm, for the yaw that the landmarks in `nodes` show."""
    mesh, inner = build_control_mesh(), slice(JAW_LANDMARK_COUNT, LANDMARK_COUNT)
    positions = np.c_[mesh.nodes.real, mesh.depths]
    positions -= positions[:LANDMARK_COUNT].mean(axis=0)
    design = np.c_[positions, mesh.nodes.imag, np.ones(len(nodes))]
    x_weight, depth_weight, *_ = np.linalg.lstsq(design[inner], nodes.real[inner])[0]
    yaw = np.arctan2(-depth_weight, x_weight)
    return positions @ [np.sin(yaw), np.cos(yaw)]


def _compute_gain(covariance: Floats, noise_mm: Floats) -> Floats:
    observed = covariance[: 2 * LANDMARK_COUNT] + np.diag(np.repeat(noise_mm, 2) ** 2)
    return np.linalg.solve(observed, covariance.T).T


def _apply_gain(gain: Floats, displacements: Points) -> Points:
    return np.einsum("nl,l->n", gain, displacements.view(float)).view(np.complex128)
