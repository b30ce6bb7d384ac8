"""Train the identity descriptor: from a degraded crop, predict the teacher's embedding of the undegraded face."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from facestream.detection.crop import DESCRIPTOR_GRID
from facestream.detection.ibug import MIRROR_INDICES
from tools.train.dequantization import load_bundled_model
from tools.train.faces.degradation import add_flicker_bands, simulate_camera, vary_lighting
from tools.train.faces.portraits import (
    PortraitBatch,
    Portraits,
    add_occlusions,
    compute_turn,
    fill_outside_photo,
    load_portraits,
)
from tools.train.faces.recognition_teacher import RecognitionTeacher
from tools.train.faces.tensors import (
    apply_to_fraction,
    draw_bernoulli,
    draw_complex_normal,
    draw_indices,
    draw_smooth_field,
    resize_images,
    sample_images,
    standardize_images,
    to_tensor,
)
from tools.train.quantization import Layer, make_dense_layer
from tools.train.trainer import BATCH_SCALE, Schedule, train_models

STEP_COUNT, PERSON_COUNT, DISTRACTOR_COUNT = (
    8000,
    48 * BATCH_SCALE,
    400 * BATCH_SCALE,
)  # a batch has two views of each person
BLENDED_BATCH_COUNT = 150 * BATCH_SCALE**2  # of 128 synthetic people each
LAYERS = (
    Layer(16, (4, 4), (2, 2)),
    Layer(32, stride=(2, 2)),
    Layer(32),
    Layer(64, stride=(2, 2)),
    Layer(64),
    Layer(112, stride=(2, 2)),
    Layer(112),
    make_dense_layer(256, 4),
    make_dense_layer(128),
)
CROP_CENTRE = complex(DESCRIPTOR_GRID.mean())
CANVAS_SIZE, CANVAS_FACE_SIZE, STORED_SIZE = 128, 42, 72  # in pixels; the teacher sees the canvas
CANVAS_ORIGIN = (CANVAS_SIZE - 1) * (0.5 + 0.5j) - CROP_CENTRE * CANVAS_FACE_SIZE
STORED_SCALE = STORED_SIZE / CANVAS_SIZE
RESOLUTION_FRACTIONS = {72: 0.75, 56: 0.15, 40: 0.1}
WHITENING_EXPONENT, WHITENING_FLOOR = 0.4, 0.1  # 0.5 would whiten fully; the floor is relative to the mean variance


def blend_identities(batch: PortraitBatch) -> PortraitBatch:
    """Make new people: blend most faces, region by region, with the most similarly shaped face of the batch."""
    count, landmarks = len(batch.images), batch.landmarks
    distances = (landmarks[:, None, ::3] - landmarks[:, ::3]).abs().mean(2) + 1e6 * torch.eye(count)
    partners, is_blended = distances.argmin(1), draw_bernoulli(0.65, count, 1, 1)
    contrast, mean = torch.std_mean(batch.images[:, 40:-40, 40:-40], (1, 2), keepdim=True)
    matched = ((batch.images - mean) / (contrast + 1))[partners] * contrast + mean
    alpha = is_blended * (3 * draw_smooth_field(count, 4, CANVAS_SIZE)).sigmoid()
    landmarks = landmarks + sample_images(alpha, landmarks[:, None])[:, 0] * (landmarks[partners] - landmarks)
    return batch._replace(images=batch.images.lerp(matched, alpha).clamp(0, 255), landmarks=landmarks)


def label_faces(portraits: Portraits, teacher: RecognitionTeacher, indices: Tensor, blend: bool) -> list[Tensor]:
    """Return stored images, their landmarks, and the teacher's embeddings."""
    parts = []
    for chunk in indices.split(128):
        origins, axes = (torch.full((len(chunk),), value) for value in (CANVAS_ORIGIN, CANVAS_FACE_SIZE + 0j))
        batch = portraits.render_faces(chunk, origins, axes, CANVAS_SIZE, warp_strength=float(blend))
        batch = blend_identities(batch) if blend else batch
        images = resize_images(fill_outside_photo(batch), STORED_SIZE).round().byte()
        landmarks = (batch.landmarks + (0.5 + 0.5j)) * STORED_SCALE - (0.5 + 0.5j)
        parts.append((images, landmarks, teacher.compute_embeddings(batch.images, batch.landmarks)))
    return [torch.cat(tensors) for tensors in zip(*parts, strict=True)]


def load_labelled_faces(work_directory: Path) -> list[list[Tensor]]:
    """Return `label_faces` of real people, of blended people and of held-out people, and then some textures."""
    path = work_directory / "teacher_labels.pt"
    if not path.exists():
        teacher, (training, validation) = (
            RecognitionTeacher(work_directory / "teacher.npz"),
            load_portraits(work_directory),
        )
        # The teacher is unreliable in profile, and one set shows only nine people.
        is_turned = abs(compute_turn(training.landmarks.cpu().numpy())) > 0.8
        weights = to_tensor(np.where(is_turned, 0.3, 1.0) * np.where(training.set_names == "pointing", 0.15, 1.0))
        sets = [
            label_faces(training, teacher, (torch.rand(len(weights)) < 2 * weights).nonzero()[:, 0], blend=False),
            label_faces(training, teacher, draw_indices(weights, 128 * BLENDED_BATCH_COUNT), blend=True),
            label_faces(validation, teacher, torch.arange(len(validation.landmarks)), blend=False),
        ]
        torch.save([*sets, [training.scenes.draw_textures(1500, STORED_SIZE)]], path)
    return torch.load(path)


def sample_crops(images: Tensor, spread: float) -> Tensor:
    """Return standardised crops whose alignment errs by about `spread` face sizes."""
    shifts, distortions = spread * draw_complex_normal(2, len(images), 1, 1)
    offsets = shifts + (1 + distortions) * to_tensor(DESCRIPTOR_GRID - CROP_CENTRE)
    points = (STORED_SIZE - 1) * (0.5 + 0.5j) + STORED_SCALE * CANVAS_FACE_SIZE * offsets
    return standardize_images(sample_images(images.float(), points), len(DESCRIPTOR_GRID) // 4)


def draw_views(images: Tensor, landmarks: Tensor, textures: Tensor) -> Tensor:
    """Return a flipped, occluded, relit and degraded crop of each image."""
    count = len(images)
    is_flipped = draw_bernoulli(0.5, count, 1)
    images = torch.where(is_flipped[..., None], images.flip(2), images).float()
    landmarks = torch.where(is_flipped, STORED_SIZE - 1 - landmarks[:, to_tensor(MIRROR_INDICES)].conj(), landmarks)
    axes, textures = (
        torch.full((count, 1), STORED_SCALE * CANVAS_FACE_SIZE + 0j),
        textures[torch.randint(len(textures), (count,))],
    )
    add_occlusions(images, PortraitBatch(images, landmarks, axes, torch.zeros_like(images), textures), 0.005, 0.03)
    apply_to_fraction(0.25, add_flicker_bands, images)
    return sample_crops(simulate_camera(vary_lighting(images), RESOLUTION_FRACTIONS), 0.025)


def train_networks(work_directory: Path, schedule: Schedule) -> dict[str, dict[str, np.ndarray]]:
    real, blended, validation, (textures,) = load_labelled_faces(work_directory)
    images, landmarks, embeddings = map(torch.cat, zip(real, blended, strict=True))
    targets, validation_targets = (
        functional.normalize(values - embeddings.mean(0)) for values in (embeddings, validation[2])
    )
    model = load_bundled_model("descriptor", LAYERS, draw_views(images[::50], landmarks[::50], textures))

    def compute_loss() -> Tensor:
        indices, rows = torch.randint(len(images), (PERSON_COUNT + DISTRACTOR_COUNT,)), torch.arange(PERSON_COUNT)
        shown = indices[:PERSON_COUNT].repeat(2)
        descriptors = functional.normalize(model(draw_views(images[shown], landmarks[shown], textures))[:, 0, 0])
        first, second = descriptors.chunk(2)
        distances = 1 - (descriptors * targets[shown]).sum(1).mean() + 0.7 * (1 - (first * second).sum(1).mean())
        to_teacher = functional.cross_entropy(15 * descriptors @ targets[indices].T, rows.repeat(2))
        return distances + 0.05 * (to_teacher + functional.cross_entropy(15 * first @ second.T, rows))

    def validate() -> str:
        descriptors = functional.normalize(model(sample_crops(validation[0], 0))[:, 0, 0])
        return f"cosine to the teacher {(descriptors * validation_targets).sum(1).mean():.3f}"

    arrays = train_models({"descriptor": model}, compute_loss, validate, schedule, work_directory, learning_rate=2e-3)
    with torch.no_grad():
        batches = (sample_crops(chunk, 0) for chunk in real[0][::3].split(256))
        outputs = torch.cat([model(crops) + model(crops.flip(2)) for crops in batches])[:, 0, 0].cpu().numpy()
    variances, directions = np.linalg.eigh(np.cov(outputs.T))
    whitening = directions * (variances + WHITENING_FLOOR * variances.mean()) ** -WHITENING_EXPONENT
    arrays["descriptor"] |= {"mean_embedding": outputs.mean(0), "whitening": np.float32(whitening)}
    return arrays
