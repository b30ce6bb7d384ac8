"""The wrinkle network's task: labelled foreheads, synthetic skin, lined faces, and faces without wrinkles."""

import torch
from torch import Tensor

from tools.train.faces.tensors import draw_bernoulli, draw_log_uniform, draw_smooth_field, draw_uniform
from tools.train.model import Model
from tools.train.quantization import Layer
from tools.train.skin.archive import WRINKLE, WRINKLE_WEIGHT, LabelledPhoto
from tools.train.skin.crops import CropSampler, Source, draw_arc_coverage, simulate_camera
from tools.train.skin.features import apply_box_blur, compute_optical_density, compute_wrinkle_features
from tools.train.skin.folds import Task, compute_weighted_loss, create_layers

LAYERS = create_layers(Layer(16, (6, 6), (2, 2), (2, 2)), 32, (1, 2, 4, 2, 1, 1))
SOURCES = [
    Source("foreheads", 1, 0, 0.1),
    Source("synthetic", 1, 0, 0.45),
    Source("lined", 2, 0.9, 0.05),
    Source("unlined", 1, 0.9, 0.05),
]
CROP_SIZE = 80
EYE_DISTANCE = 200  # at which photos are stored; crops have from 135 to 210 pixels between the eyes


def create_task(archive: dict[str, list[LabelledPhoto]]) -> Task:
    sampler = CropSampler(
        archive | {"unlined": archive["children"] + archive["acne_faces"][:200:8]}, SOURCES, EYE_DISTANCE
    )

    def sample_batch() -> tuple[Tensor, Tensor]:
        size = CROP_SIZE
        planes = sampler.sample_crops(size, 0.95, 1.48)
        count, shape = len(planes), (len(planes), 1, 1)
        targets, weights = planes[:, WRINKLE] / 255, planes[:, WRINKLE_WEIGHT] / 255
        densities = compute_optical_density(0.114 * planes[:, 0] + 0.587 * planes[:, 1] + 0.299 * planes[:, 2])
        densities = (densities - densities.mean((1, 2), keepdim=True)) * draw_log_uniform(0.7, 1.5, *shape)
        noise = apply_box_blur(torch.randn_like(densities), 2, 2)
        densities += noise * draw_uniform(-0.2, 0.08, *shape).relu()
        densities += draw_uniform(-0.2, 0.2, *shape).relu() * draw_smooth_field(count, 3, size)
        grey = 267 * (-densities - draw_uniform(0.2, 1.1, *shape)).exp() - 12
        coverage = draw_arc_coverage(count, size, 1.5, 10) * draw_bernoulli(0.15, *shape)
        tone = torch.where(draw_bernoulli(0.8, *shape), draw_uniform(0.05, 0.5, *shape), draw_uniform(1.2, 1.8, *shape))
        grey = grey.lerp(tone * grey.mean((1, 2), keepdim=True), coverage).clamp(0, 255)
        visibility = (1 - 3 * apply_box_blur(coverage, 5)).relu()
        labels = torch.stack([targets * visibility, weights.maximum(1 - visibility)], 1)
        return compute_wrinkle_features(simulate_camera(grey[:, None], 0.5)[:, 0]), labels

    return Task(lambda: Model(LAYERS, input_channels=2), sample_batch, compute_weighted_loss, initial_logit=-3.5)
