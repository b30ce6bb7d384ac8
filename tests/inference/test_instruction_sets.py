"""The instructions that LLVM emits for other processors. `python -m tools.platforms arm` runs the ARM code."""

import pytest

from tools.platforms.instructions import TARGETS, compile_convolution_loop


@pytest.mark.parametrize(
    ("processor", "mnemonic", "expected_count"),
    [
        ("Apple M1", "sdot", 64),
        ("Neoverse N1", "sdot", 64),
        ("Cortex-A72", "sadalp", 16),
        ("Zen 3", "vpmaddubsw", 8),
        ("Alder Lake", "vpdpbusd", 8),
        ("Ice Lake", "vpdpbusd", 8),
    ],
)
def test_int8_loop_uses_the_dot_product_instruction_of_the_processor(processor, mnemonic, expected_count):
    instructions = compile_convolution_loop(TARGETS[processor], is_int16=False)
    assert sum(mnemonic in instruction for instruction in instructions) == expected_count
