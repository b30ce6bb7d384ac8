"""Print the tables of docs/speed.md: python -m tools.benchmark DATA [TRIAL ...]. Needs Linux and two idle cores."""

import argparse
import compileall
import contextlib
import tempfile
from pathlib import Path

import facestream
from tools.benchmark import api, commands, cores, hour, live, memory, peers, scenes, skin, stages
from tools.benchmark.inputs import Workload
from tools.benchmark.measurement import describe_machine, parse_absolute_path

TRIALS = {
    "peers": lambda: peers.run_benchmark(workload, arguments.peer_python),
    "scenes": lambda: scenes.run_benchmark(workload.data, arguments.peer_python),
    "stages": lambda: stages.run_benchmark(workload),
    "cores": lambda: cores.run_benchmark(workload),
    "hour": lambda: hour.run_benchmark(workload),
    "commands": lambda: commands.run_benchmark(held_out_workload),
    "api": lambda: api.run_benchmark(held_out_workload),
    "skin": lambda: skin.run_benchmark(workload),
    "memory": lambda: memory.run_benchmark(workload),
    "live": lambda: live.run_benchmark(workload.source, arguments.seconds),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=parse_absolute_path, help="the directory of clips and photos")
parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"of {', '.join(TRIALS)}; default: all but live")
parser.add_argument("--clip", type=parse_absolute_path, help="a clip of one face, to generate the inputs from")
parser.add_argument("--peer-python", type=parse_absolute_path, help="a Python that has MediaPipe and av")
parser.add_argument(
    "--fraction", type=float, default=1.0, help="shorten the inputs by this factor, to check the set-up"
)
parser.add_argument("--seconds", type=int, default=24, help="for live: duration of the first run; later runs take 24 s")
arguments = parser.parse_intermixed_args()
trials = arguments.trials or [trial for trial in TRIALS if trial != "live"]
if unknown_trials := set(trials) - TRIALS.keys():
    parser.error(f"TRIAL must be one of {', '.join(TRIALS)}, got {unknown_trials.pop()}")
if "peers" in trials and not arguments.peer_python:
    parser.error("the trial peers requires --peer-python")
workload, held_out_workload = (
    Workload(arguments.data, arguments.clip or arguments.data / "clips" / name, arguments.fraction)
    for name in ("portrait_720p.mp4", "brow_raise.mp4")
)
compileall.compile_dir(Path(facestream.__file__).parent, quiet=1)  # as an installation does
print(f"{describe_machine()}\n")
with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
    for trial in trials:
        print(f"## `{trial}`\n", flush=True)
        TRIALS[trial]()
