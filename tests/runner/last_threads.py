"""`onpolicy-train`, which also says whether gloo's threads are alive."""

import atexit
from pathlib import Path

from onpolicy.scripts.train import main


def report(moment):
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    print(f"gloo {moment}: {any('gloo' in name for name in names)}", flush=True)


if __name__ == "__main__":
    atexit.register(report, "at the end")  # The first to be registered is the last to run.
    main()
    report("after training")
