"""What keeps the suite quick."""

import atexit
import gc
import os

# Each core has a worker already, so libraries' threads would only spin while they wait for one.
# Numba keeps its threads, so that the kernel is still tested on several.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive")


def pytest_collection_finish():
    """The objects that torch and the others made at import live for ever. No collection need search them."""
    gc.collect()
    gc.freeze()
    atexit.register(gc.unfreeze)  # Or triton, which comes with torch, reports them all as leaks.
