"""What the plain command makes of fifty labelled photos, and how long it takes.

python benchmarks/fifty.py DATA WORK [SET-ROUTE ...]

A run that is finished is not trained again.
"""

import sys
import time
from pathlib import Path

from common import run

from lesion_edge import evaluate

UNET_EPOCHS = {"wounds": 12, "polyps": 38}  # from its speed, for the time of the plain command
CASES = [
    f"{name}-{route}" for route in ("masks", "boxes", "unlabelled", "unet") for name in UNET_EPOCHS
]


def arguments(data: Path, out: Path) -> list:
    name, route = out.name.split("-")
    fifty = data / name / "fifty"
    if route == "boxes":
        boxes = out.with_suffix(".data")
        if not boxes.exists():
            run("lesion-data", "convert", fifty / "train", "--to", "csv", "--out", boxes)
        return [boxes]
    return {
        "masks": [fifty],
        "unlabelled": [fifty, "--unlabelled-images", data / name / "more/images"],
        "unet": [fifty, "--method", "unet", "--epochs", UNET_EPOCHS[name]],
    }[route]


data, work = Path(sys.argv[1]), Path(sys.argv[2])
for case in sys.argv[3:] or CASES:
    out = work / case
    if not (seconds := out / "seconds").exists():
        given, started = arguments(data, out), time.perf_counter()
        run("lesion-train", *given, "--out", out)
        seconds.write_text(str(time.perf_counter() - started))
    dice, low, high = evaluate(data / case.split("-")[0] / "fifty", out).means["dice"]
    minutes = float(seconds.read_text()) / 60
    print(f"{case:20} Dice {dice:.3f} ({low:.3f} to {high:.3f})  {minutes:.1f} min", flush=True)
