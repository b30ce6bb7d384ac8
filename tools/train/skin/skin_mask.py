"""The skin network's task: visible facial skin, against hair, masks, glasses and the background."""

import torch
from torch import Tensor

from tools.train.faces.tensors import draw_bernoulli, draw_smooth_field, draw_uniform
from tools.train.model import Model
from tools.train.quantization import Layer
from tools.train.skin.archive import SKIN, SKIN_WEIGHT, LabelledPhoto
from tools.train.skin.crops import (
    CropSampler,
    Source,
    draw_arc_coverage,
    roll_within_folds,
    simulate_camera,
    vary_colours,
)
from tools.train.skin.features import compute_skin_features
from tools.train.skin.folds import Task, compute_weighted_loss, create_layers

LAYERS = create_layers(Layer(16, (4, 4), (2, 2)), 32, (1, 2, 4, 2, 1))
SOURCES = [
    Source("adults", 2, 0.8, 0.1),
    Source("lined", 1, 0.8, 0.1),
    Source("children", 1, 0.8, 0.1),
    Source("acne", 1, 0.7, 0.2),
    Source("objects", 2, 0, 0.3),
]
CROP_SIZE = 80
EYE_DISTANCE = 60  # at which photos are stored; crops have from 33 to 80 pixels between the eyes


def create_task(archive: dict[str, list[LabelledPhoto]]) -> Task:
    sampler = CropSampler(archive | {"acne": archive["acne_faces"] + archive["acne_close_ups"]}, SOURCES, EYE_DISTANCE)

    def sample_batch() -> tuple[Tensor, Tensor]:
        planes = sampler.sample_crops(CROP_SIZE, 0.75, 1.8)
        count, shape = len(planes), (len(planes), 1, 1)
        images, labels = planes[:, :3], planes[:, SKIN : SKIN_WEIGHT + 1] / 255
        # Occluders: part of another crop with its labels, then a shape and a rim of a uniform colour.
        coverage = (20 * (draw_smooth_field(count, 3, CROP_SIZE) - 0.6)).clamp(0, 1) * draw_bernoulli(0.2, *shape)
        images, labels = (batch.lerp(roll_within_folds(batch, 2), coverage[:, None]) for batch in (images, labels))
        coverage = (20 * (draw_smooth_field(count, 4, CROP_SIZE) - 0.9)).clamp(0, 1) * draw_bernoulli(0.15, *shape)
        coverage = coverage.maximum(draw_arc_coverage(count, CROP_SIZE, 2, 6) * draw_bernoulli(0.1, *shape))
        colours = draw_uniform(0, 1, count, 1, 1, 1) ** 2 * draw_uniform(120, 255, count, 3, 1, 1).sort(1, True)[0]
        images = images.lerp(colours, coverage[:, None])
        labels = torch.stack([labels[:, 0] * (1 - coverage), labels[:, 1].maximum(coverage)], 1)
        shading = (draw_uniform(-0.3, 0.4, *shape).relu() * draw_smooth_field(count, 3, CROP_SIZE)).exp()
        images = vary_colours(images * shading[:, None], strength=1.3)
        images = torch.where(draw_bernoulli(0.15, count, 1, 1, 1), images.mean(1, keepdim=True), images)
        return compute_skin_features(simulate_camera(images, 0.6)), labels

    return Task(lambda: Model(LAYERS, input_channels=4), sample_batch, compute_weighted_loss, initial_logit=0)
