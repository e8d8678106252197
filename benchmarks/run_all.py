"""Runs every benchmark in turn, or those named. Keep the machine otherwise idle."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SUPPORT = {"harness", "peers", "run_all"}

if __name__ == "__main__":
    for name in sys.argv[1:] or sorted({path.stem for path in HERE.glob("*.py")} - SUPPORT):
        print(f"\n## {name}", flush=True)
        subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)
