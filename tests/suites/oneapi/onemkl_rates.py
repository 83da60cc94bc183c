"""Checks and times oneMKL's GEMM, LU solver and FFT through dpnp, on the default device."""

import sys
import time
from collections.abc import Callable
from typing import Any

import dpnp
import numpy as np

RUNS = 5


def report(name: str, operations: float, run: Callable[[], Any], expected: Any) -> None:
    """Prints the fastest of a few runs, after one that compiles the kernels."""
    result, seconds = run(), []
    error = abs(dpnp.asnumpy(result) - expected).max() / abs(expected).max()
    assert error < 1e4 * np.finfo(result.dtype).eps, f"{name}: the error is {error}"
    for _ in range(RUNS):
        start = time.perf_counter()
        run().sycl_queue.wait()
        seconds.append(time.perf_counter() - start)
    best = min(seconds)
    print(f"{name:24} {best * 1e3:9.2f} ms {operations / best / 1e9:9.1f} GFLOP/s", flush=True)


def measure(n: int, dtype: str) -> None:
    a = np.random.default_rng(1).standard_normal((n, n)).astype(dtype)
    system, signal = a + np.diag(np.full(n, 4 * n**0.5, dtype)), a + 1j * a.T
    x, y, matrix, z = map(dpnp.asarray, [a, a, system, signal])
    report(f"GEMM {n} {dtype}", 2 * n**3, lambda: x @ y, a @ a)
    solution = np.linalg.solve(system, a[0])
    report(f"solve {n} {dtype}", 2 * n**3 / 3, lambda: dpnp.linalg.solve(matrix, x[0]), solution)
    operations = 5 * n * n * np.log2(n * n)
    report(f"2-D FFT {n} {signal.dtype}", operations, lambda: dpnp.fft.fft2(z), np.fft.fft2(signal))


if __name__ == "__main__":
    print(dpnp.empty(1).sycl_device.name)
    for precision in "float32", "float64":
        measure(int(sys.argv[1]), precision)
