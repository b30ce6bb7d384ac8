"""Peak memory with every output, on a video and on one that is ten times as long."""

from tools.benchmark.inputs import Workload
from tools.benchmark.measurement import measure_facestream
from tools.tables import print_table

# The masks go to stdout and are discarded, since they would fill the disk.
ALL_OUTPUT_OPTIONS = (
    "-o a.mp4 --csv a.csv --stats s.csv --skin-json a.jsonl --mask - --qp-map q.txt --svt-map v.txt --hud"
)
FRAME_COUNTS = {"CIF": 1200, "4K": 30}


def run_benchmark(workload: Workload) -> None:
    def measure_megabytes(size_name: str, frame_count: int) -> int:
        clip = workload.get_clip(size_name, frame_count)
        return round(measure_facestream("track", clip, *ALL_OUTPUT_OPTIONS.split(), cores=2).megabytes)

    measure_megabytes("CIF", 2)  # the compiler's memory is not part of the figures
    rows = []
    for size_name, frame_count in FRAME_COUNTS.items():
        counts = workload.scale_count(frame_count), 10 * workload.scale_count(frame_count)
        rows.append([size_name, f"{counts[0]:,}", *(measure_megabytes(size_name, count) for count in counts)])
    print_table(["video", "frames", "peak MB", "with ten times the frames"], rows)
