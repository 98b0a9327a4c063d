import subprocess
import sys


def test_loading_keras_prints_no_banner_and_leaves_the_error_stream_working():
    script = "import os; from lyatoolkit.lycan.backend import load_keras; load_keras(); os.write(2, b'after')"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b"after"
