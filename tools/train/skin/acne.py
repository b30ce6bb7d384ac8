"""The task of the acne network, a fine-tuned ResNet-18. Its two maps are the centres of acne and of brown spots."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tools.train import resnet
from tools.train.model import Model
from tools.train.quantization import Layer
from tools.train.skin.archive import FOCUS_POINT_COUNT, LESION, SKIN, LabelledPhoto
from tools.train.skin.crops import CropSampler, Source, simulate_camera, vary_colours
from tools.train.skin.features import compute_acne_features
from tools.train.skin.folds import CELL_SIZE, Task
from tools.train.skin.spots import add_highlights, add_simulated_spots

HEAD_LAYERS = [
    *(Layer(64, padding=(step, step), dilation=(step, step)) for step in (1, 2, 4)),
    Layer(2 * CELL_SIZE**2, (1, 1), padding=(0, 0)),
]
# Without `lesion_weight`, the network memorises the few lesions of mild cases, and misses those of severe ones.
ACNE_SOURCES = [Source("acne_faces", 5, 0.75, 0.3, lesion_weight=1), Source("acne_close_ups", 2, 0.7, 0.6, 1)]
CLEAR_SOURCES = [Source("portraits", 1, 0.85, 0.2), Source("other_photos", 1, 0.75, 0.2)]
CROP_SIZE = 128
EYE_DISTANCE = 140  # at which photos are stored; crops have from 100 to 160 pixels between the eyes
_CLOSE_UP_PEAK_HEIGHT = 0.65  # at full height, the network is overconfident on held-out close-ups


def _focus_on_false_peaks(photo: LabelledPhoto) -> LabelledPhoto:
    points = np.resize(np.r_[photo.lesion_centres, photo.focus_points[:2]], FOCUS_POINT_COUNT)
    return photo._replace(focus_points=points, lesion_centres=np.zeros(0, complex), lesion_sizes=np.zeros(0))


def create_task(archive: dict[str, list[LabelledPhoto]], state: resnet.State) -> Task:
    archive = archive | {
        "portraits": list(map(_focus_on_false_peaks, archive["lined"] + archive["children"])),
        "other_photos": list(map(_focus_on_false_peaks, archive["adults"] + archive["objects"][:100])),
    }
    sampler = CropSampler(archive, ACNE_SOURCES + CLEAR_SOURCES, EYE_DISTANCE)
    is_clear = sampler.get_source_mask("portraits", "other_photos")
    peak_heights = 1 - (1 - _CLOSE_UP_PEAK_HEIGHT) * sampler.get_source_mask("acne_close_ups")

    def sample_batch() -> tuple[Tensor, Tensor]:
        planes = sampler.sample_crops(CROP_SIZE, 0.87, 1.4)
        images, red, brown = add_simulated_spots(
            planes[:, :3] + 1, planes[:, SKIN] / 255, 0.6 * is_clear, 0.1 + 0.7 * is_clear
        )
        labels = torch.stack([red.maximum(peak_heights * planes[:, LESION] / 255), brown], 1)
        images = simulate_camera(vary_colours(add_highlights(images), 0.6).clamp_max(255), 0.6)
        return compute_acne_features(images), functional.avg_pool2d(labels, resnet.STRIDE // CELL_SIZE)

    def compute_loss(logits: Tensor, labels: Tensor) -> Tensor:
        return 100 * functional.binary_cross_entropy_with_logits(logits, labels)

    def create_model() -> Model:
        return Model(HEAD_LAYERS, resnet.CHANNEL_COUNT, resnet.create_resnet_blocks(state))

    return Task(create_model, sample_batch, compute_loss, initial_logit=-4.5)
