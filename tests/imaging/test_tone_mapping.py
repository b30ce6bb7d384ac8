import av
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, ColorTrc

from facestream.imaging.tone_mapping import tone_map_frame

HLG, PQ = ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084


def tone_map_signal(signal, transfer):
    """Return the 8-bit RGB that a uniform BT.2020 frame of `signal` (0 to 1; grey or RGB) is mapped to."""
    samples = np.full((8, 8, 3), np.multiply(signal, 65535), np.uint16)
    frame = av.VideoFrame.from_ndarray(samples, format="rgb48le").reformat(
        format="yuv420p10le", dst_colorspace="bt2020"
    )
    frame.color_trc, frame.color_primaries = transfer, ColorPrimaries.BT2020
    return tone_map_frame(frame).to_ndarray(format="rgb24")[4, 4].astype(int)


@pytest.mark.parametrize(("transfer", "white_signal"), [(HLG, 0.75), (PQ, 0.58)])
def test_highlights_stay_distinct(transfer, white_signal):
    levels = [tone_map_signal(white_signal + step, transfer)[1] for step in (0, 0.06, 0.12, 0.18)]
    assert levels[0] == pytest.approx(227, abs=4)
    assert np.diff(levels).min() >= 2
    assert tone_map_signal(1, transfer).min() >= 252


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_grey_card_is_below_the_roll_off(transfer):
    """ITU-R BT.2408 puts 18% grey at 26 cd/m2, which is a 38% signal in both formats."""
    assert tone_map_signal(0.38, transfer) == pytest.approx([255 * (26 / 203) ** (1 / 2.4)] * 3, abs=3)


def decode_pq(signal):
    power = signal ** (32 / 2523)
    return 10000 * (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (16384 / 2610)


def test_kernel_matches_the_formula_on_colours():
    bt709_to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    random = np.random.default_rng(0)
    for signal in random.uniform(0.2, 0.8, (20, 1)) + random.uniform(-0.04, 0.04, (20, 3)):
        light = np.linalg.solve(bt709_to_bt2020, decode_pq(signal) / 203)
        if (excess := 2 * light.max() - 1) > 0:
            peak_excess = 2 * 10000 / 203 - 1
            light *= (0.5 + 0.5 * excess * (1 + excess / peak_excess**2) / (1 + excess)) / light.max()
        assert tone_map_signal(signal, PQ) == pytest.approx(255 * light ** (1 / 2.4), abs=5)
