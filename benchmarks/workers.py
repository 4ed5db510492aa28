"""A whole run of the oscillator on two workers and on one. Run it on an idle machine."""

import tempfile
import time

import viaspace

for workers in (2, 1):
    with tempfile.TemporaryDirectory() as folder:
        wall, own = time.perf_counter(), time.process_time()
        result = viaspace.run("two-loop-oscillator", workers=workers, out=folder)
        wall, own = time.perf_counter() - wall, time.process_time() - own
    print(
        f"{workers}: {wall:.1f} s, {own:.1f} CPU s in the main process, volume {result.volume!r}", flush=True
    )
