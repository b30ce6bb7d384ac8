"""Plots each person's head pose and jaw opening from a track CSV. Needs pandas and matplotlib.

python plot_csv.py clip.csv clip.png
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd

import facestream

csv_path, plot_path = sys.argv[1:]
results = facestream.read_csv(csv_path)
table = pd.DataFrame({"time_s": result.time, **face.to_dict()} for result in results for face in result.faces)

columns = ["yaw_deg", "pitch_deg", "roll_deg", "jaw_open"]
figure, all_axes = plt.subplots(len(columns), sharex=True, layout="constrained")
for axes, column in zip(all_axes, columns, strict=True):
    for face_id, rows in table.groupby("face_id"):
        axes.plot(rows["time_s"], rows[column], label=f"face {face_id}")
    axes.set_ylabel(column)
all_axes[0].legend()
all_axes[-1].set_xlabel("time_s")
figure.savefig(plot_path)
