"""Prints the wrinkle and lesion counts of every photo in a directory, as CSV.

python skin_directory.py DIRECTORY
"""

import csv
import sys
from pathlib import Path

import facestream

writer = csv.writer(sys.stdout, lineterminator="\n")
writer.writerow(["photo", "status", "wrinkles", "lesions"])
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        for skin in facestream.analyse_photo(path):
            writer.writerow([path, skin.wrinkle_status, len(skin.wrinkles), len(skin.lesions)])
    except facestream.InputError as error:
        print(error, file=sys.stderr)
