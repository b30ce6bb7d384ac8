from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.synthesis.arithmetic import BinaryDecoder, BinaryEncoder
from facestream.synthesis.bitstream import compute_bit_rate, decode_landmarks, encode_landmarks
from tools.evaluate.head_model import create_head, project_landmarks

FRAME_RATE = Fraction(30000, 1001)
FACE_FRAMES = np.array(
    [project_landmarks(create_head(10 * t, 5 * t, 8 * t, jaw_open=t / 2)) for t in np.arange(60) / 60]
)
FRAMES = np.stack([FACE_FRAMES, FACE_FRAMES[::-1] + 120], axis=1)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-(2**39), 2**39) | st.integers(-2, 2)), max_size=200))
def test_integers_survive_a_round_trip(items):
    encoder = BinaryEncoder()
    for context, value in items:
        encoder.code_integer(context, value)
    decoder = BinaryDecoder(encoder.finish_stream())
    assert [(context, decoder.code_integer(context)) for context, _ in items] == items


def test_coder_approaches_the_entropy():
    bits, encoder = (np.random.default_rng(0).random(20000) < 0.1).tolist(), BinaryEncoder()
    for bit in bits:
        encoder.code_bit("context", bit)
    bitstream = encoder.finish_stream()
    decoder = BinaryDecoder(bitstream)
    assert [decoder.code_bit("context") for _ in bits] == bits
    assert 8 * len(bitstream) / len(bits) == pytest.approx(0.469, abs=0.02)


def test_decoder_recovers_the_motion_and_a_larger_step_costs_less():
    bit_rates = []
    for step in (0.25, 1, 4):
        bitstream = encode_landmarks(FRAMES[0], FRAMES, step=step, frame_rate=FRAME_RATE)
        frame_rate, reference, frames = decode_landmarks(bitstream)
        assert frame_rate == FRAME_RATE
        assert abs(reference - FRAMES[0]).max() < 0.36 * step
        assert abs((list(frames) - reference) - (FRAMES - FRAMES[0])).mean() < 0.1 + 0.2 * step
        bit_rates.append(compute_bit_rate(bitstream, len(FRAMES), FRAME_RATE))
    assert bit_rates[0] > 1.3 * bit_rates[1] > 1.69 * bit_rates[2]


def test_bit_rate_counts_every_byte():
    assert compute_bit_rate(bytes(500), 50, Fraction(25)) == 2


def test_truncated_stream_is_refused():
    bitstream = encode_landmarks(FRAMES[0], FRAMES, step=1, frame_rate=FRAME_RATE)
    with pytest.raises(ValueError, match="truncated"):
        list(decode_landmarks(bitstream[:-1]).frames)


@pytest.mark.parametrize("step", [0, -1, np.nan, np.inf])
def test_invalid_step_is_refused(step):
    with pytest.raises(ValueError, match="step must be between"):
        encode_landmarks(FRAMES[0], FRAMES, step=step, frame_rate=FRAME_RATE)
