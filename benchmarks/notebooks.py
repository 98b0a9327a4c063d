"""Each notebook's time and memory at its quick size, alone in a new folder.

Usage: python benchmarks/notebooks.py FOLDER [NUMBER...]. The reports are left in FOLDER.
"""

import subprocess
import sys
from pathlib import Path

from watch import watched

from lyatoolkit import launch

for path in map(launch.find_notebook, sys.argv[2:]) if sys.argv[2:] else launch.shipped_notebooks():
    (folder := Path(sys.argv[1]) / path.stem).mkdir(parents=True)
    with (folder / "log").open("w") as log:
        command = [Path(sys.executable).with_name("lyatoolkit"), "run", path.stem]
        seconds, memory, *_ = watched(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    print(f"{path.stem}: {seconds:.0f} s, {memory:.2f} GB", flush=True)
