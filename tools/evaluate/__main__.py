"""Print the result tables of the documentation: python -m tools.evaluate EVALUATION DATA"""

import argparse
from pathlib import Path

from tools.evaluate import (
    acne,
    coding,
    groups,
    head_model,
    identities,
    portraits,
    stills,
    synthesis,
    tracking,
    wrinkles,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "evaluation",
    choices=[
        "stills",
        "tracking",
        "groups",
        "identities",
        "wrinkles",
        "acne",
        "portraits",
        "coding",
        "head-model",
        "synthesis",
    ],
)
parser.add_argument("data", type=Path, help="directory of the labelled data sets and clips")
parser.add_argument(
    "--sets", nargs="+", default=["wild", "studio"], help="for stills; use held-out for model selection"
)
parser.add_argument("--sheet", type=Path, help="output: contact sheet (stills) or chart (wrinkles)")
parser.add_argument("--folds", type=Path, help="directory of the skin networks' folds (default: bundled)")
arguments = parser.parse_args()
match arguments.evaluation:
    case "stills":
        stills.print_report(arguments.data, arguments.sets, arguments.sheet)
    case "tracking":
        tracking.print_report(arguments.data)
    case "groups":
        groups.print_report(arguments.data)
    case "identities":
        identities.print_report(arguments.data)
    case "wrinkles":
        wrinkles.print_report(arguments.data, arguments.folds, arguments.sheet)
    case "acne":
        acne.print_report(arguments.data, arguments.folds)
    case "portraits":
        portraits.print_report(arguments.data, arguments.folds)
    case "coding":
        coding.print_report(arguments.data)
    case "head-model":
        head_model.print_report(arguments.data)
    case "synthesis":
        synthesis.print_report(arguments.data)
