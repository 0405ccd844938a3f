"""The peak memory of `lesion-segment --overlay` on a 200-megapixel JPEG. Linux only.

python benchmarks/overlay_memory.py PHOTO
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import program

# In a process of its own, since a child starts with its parent's peak.
ENLARGE = """
import sys, cv2
cv2.imwrite(sys.argv[2], cv2.resize(cv2.imread(sys.argv[1]), (16320, 12240)))
"""

with TemporaryDirectory() as temporary:
    photo = Path(temporary, "huge.jpg")
    subprocess.run([sys.executable, "-c", ENLARGE, sys.argv[1], photo], check=True)
    command = [program("lesion-segment"), photo, "--overlay", "--out", temporary]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    print(f"peak {usage.ru_maxrss * 1024 // 10**6} MB, {usage.ru_utime + usage.ru_stime:.1f} CPU s")
    sys.exit(os.waitstatus_to_exitcode(status))
