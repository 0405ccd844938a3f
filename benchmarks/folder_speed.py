"""Photos to PNG masks, whole process: `lesion-segment` against the stock script.

python benchmarks/folder_speed.py PHOTOS [--copies 6] [--model fast]
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from common import peer_onnx, program, race, report

from lesion_core.io.files import find_images
from lesion_core.types.geometry import Size

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos", type=Path)
parser.add_argument("--copies", type=int, default=6)
parser.add_argument("--model", default="fast")
args = parser.parse_args()

with TemporaryDirectory() as temporary:
    photos = Path(temporary, "photos")
    photos.mkdir()
    for copy in range(args.copies):
        for photo in find_images(args.photos):
            shutil.copyfile(photo, photos / f"{copy}_{photo.name}")

    def into_new_folder(*command: str | Path) -> None:
        subprocess.run([*command, Path(temporary, uuid4().hex)], check=True, capture_output=True)

    ours = [program("lesion-segment"), photos, "--model", args.model, "--out"]
    unet = peer_onnx("unet-resnet34", Size(256, 192))
    stock = [sys.executable, Path(__file__).with_name("stock_script.py"), unet, photos]
    runners = {
        "lesion-segment": lambda: into_new_folder(*ours),
        "stock script": lambda: into_new_folder(*stock),
    }
    print(f"{len(find_images(photos))} photos")
    report(race(runners, rounds=5), "lesion-segment")
