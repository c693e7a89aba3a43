"""Run every benchmark, or those named, each in its own process: python -m benchmarks [NAME ...]."""

import subprocess
import sys
from pathlib import Path


def main():
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    names = sys.argv[1:] or [m.stem for m in modules if "\ndef main(" in m.read_text("utf-8")]
    failed = []
    for name in names:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
