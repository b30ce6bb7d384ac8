from pathlib import Path

from facestream.output.paths import compute_unique_stems


def test_stems_of_absolute_sources_are_plain_file_names(tmp_path):
    """A stem that kept a Windows drive would put the output outside of the output directory."""
    stems = compute_unique_stems([str(tmp_path / directory / "a.mp4") for directory in ("x", "y")])
    assert [stem[-8:] for stem in stems] == ["_x_a.mp4", "_y_a.mp4"]
    assert [Path("out", stem).parent for stem in stems] == [Path("out")] * 2
