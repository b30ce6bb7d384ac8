"""CPU time of each command on a small and a large input, with start-up."""

from tools.benchmark.inputs import Workload
from tools.benchmark.measurement import FACESTREAM, measure_command, measure_facestream
from tools.tables import print_table

CLIP_FRAME_COUNT, LONG_FRAME_COUNT = 120, 3600
# Each is run on a CIF clip and on a 1080p clip. A command can read the outputs of those before it.
VIDEO_COMMANDS = {
    "track --csv": "track {clip} --csv a.csv",
    "track --landmarks --expressions": "track {clip} --csv landmarks.csv --landmarks --expressions",
    "track --wrinkles --acne": "track {clip} --skin-json a.jsonl --wrinkles --acne",
    "track -o": "track {clip} -o a.mp4",
    "live --no-show": "live {clip} --no-show --csv live.csv",
    "encode": "encode {clip} -o a.mp4",
    "synthesize": "synthesize landmarks.csv --reference {clip} -o a.mp4",
}
CSV_COMMANDS = {
    "parameters": "parameters a.csv",
    "parameters --mpeg4": "parameters a.csv --mpeg4 mpeg4.csv",
    "parameters --fap": "parameters landmarks.csv --fap a.fap",
    "report": "report a.csv",
}


def measure_commands(commands: dict[str, str], clip: object, repeat_count: int) -> list[float]:
    return [
        measure_facestream(*command.format(clip=clip).split(), repeat_count=repeat_count).cpu_seconds
        for command in commands.values()
    ]


def run_benchmark(workload: Workload) -> None:
    short_count, long_count = workload.scale_count(CLIP_FRAME_COUNT), workload.scale_count(LONG_FRAME_COUNT)
    small_clip = workload.get_clip("CIF", short_count)
    small_seconds = measure_commands(VIDEO_COMMANDS | CSV_COMMANDS, small_clip, 2)  # the first run may compile
    large_seconds = measure_commands(VIDEO_COMMANDS, workload.get_clip("1080p", short_count), 1)
    for options in ["a.csv"], ["landmarks.csv", "--landmarks"]:
        measure_facestream("track", workload.get_clip("CIF", long_count), "--csv", *options)
    large_seconds += measure_commands(CSV_COMMANDS, None, 1)

    inputs = [(f"{short_count} CIF frames", f"{short_count} 1080p frames")] * len(VIDEO_COMMANDS)
    inputs += [(f"{short_count} rows", f"{long_count:,} rows")] * len(CSV_COMMANDS)
    rows = [
        [f"`{name}`", small_input, small, large_input, large]
        for name, (small_input, large_input), small, large in zip(
            VIDEO_COMMANDS | CSV_COMMANDS, inputs, small_seconds, large_seconds, strict=True
        )
    ]
    small, large = (
        measure_facestream("skin", workload.get_photo(size_name), repeat_count=2).cpu_seconds
        for size_name in ("720p", "12 MP")
    )
    rows.append(["`skin`", "A 720p JPEG", small, "A 12-megapixel JPEG", large])
    rows.append(["`--help`", "", measure_command(*FACESTREAM, "--help", repeat_count=3).cpu_seconds, "", ""])
    print_table(["command", "small input", "s", "large input", "s"], rows)
