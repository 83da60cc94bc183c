"""oneMKL's machine code for the GPU, which dpnp calls, agrees with NumPy."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import dpnp
import numpy

random = numpy.random.default_rng(1)
left = random.normal(size=(70, 40)).astype("f")
right = random.normal(size=(40, 33)).astype("f")
# With more than 32 rows, the solver's threads pass their results to each other.
square = left[:40] + 9 * numpy.eye(40, dtype="f")

operations: dict[str, Callable[[ModuleType], Any]] = {
    "product": lambda library: library.array(left) @ library.array(right),
    "solve": lambda library: library.linalg.solve(library.array(square), library.array(right)),
    "FFT": lambda library: library.fft.fft(library.array(left[:4, :32])),
}
for name, compute in operations.items():
    result = dpnp.asnumpy(compute(dpnp))
    numpy.testing.assert_allclose(result, compute(numpy), atol=1e-4, err_msg=name)
