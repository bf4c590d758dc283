"""Settings of the interpreter, for the monitor's own processes. A notebook's are left alone."""

import gc
import os


def tune() -> None:
    # Nothing here multiplies large matrices, and BLAS's idle threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Decoding makes short-lived objects by the million, and each collection would walk every module again.
    gc.set_threshold(50_000, 20, 20)
    # Once glibc has freed a block this large it keeps smaller ones for reuse, where it would map each
    # fetch's buffers and each batch's columns afresh. That makes fetching four times as fast.
    bytes(30 << 20)
