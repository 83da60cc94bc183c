"""Prints the milliseconds of one dpnp operation on the first OpenCL device, if NumPy agrees."""

import sys
import time
from collections.abc import Callable
from typing import Any

import dpnp
import numpy

SECONDS = 1.5

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "arithmetic": lambda xp, x: xp.hypot(x, x + 1) * x,
    "strided": lambda xp, x: x[::2, 1::2] + x[1::2, ::2].T,
    "sum": lambda xp, x: xp.sum(x, axis=1),
    "cumsum": lambda xp, x: xp.cumsum(x, axis=1),
    "sort": lambda xp, x: xp.sort(x[:128], axis=1),
}


def main() -> None:
    operation = OPERATIONS[sys.argv[1]]
    on_host = numpy.random.default_rng(0).random((2048, 2048), dtype=numpy.float32)
    on_device = dpnp.asarray(on_host, device="opencl")
    expected = operation(numpy, on_host)

    def check() -> None:
        numpy.testing.assert_allclose(operation(dpnp, on_device).asnumpy(), expected, rtol=1e-4)

    check()
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < 3:
        start = time.perf_counter()
        operation(dpnp, on_device).sycl_queue.wait()
        times.append(time.perf_counter() - start)
    # A runtime may have changed to other code meanwhile.
    check()
    print(min(times) * 1e3)


if __name__ == "__main__":
    main()
