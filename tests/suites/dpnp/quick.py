"""A few dpnp operations of each kind, compared with NumPy."""

from collections.abc import Callable
from typing import Any

import dpctl
import dpnp
import numpy

# Each takes the array module and a 24 by 24 matrix.
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "element-wise": lambda xp, a: xp.where(a > 0, xp.exp(a) * 2, a.T - 1),
    "integers": lambda xp, a: (a * 100).astype("i2") // 7 % 5,
    "complex": lambda xp, a: xp.sqrt(a.astype("c16")) / (a + 1j),
    "half": lambda xp, a: a.astype("f2") * a.astype("f2"),
    "sum": lambda xp, a: a.sum(axis=0),
    "argmax": lambda xp, a: a.argmax(axis=1),
    "scan": lambda xp, a: xp.cumsum(a),
    "sort": lambda xp, a: xp.sort(a, axis=None),
    "mask": lambda xp, a: a[a < 0.3],
    "matrix product": lambda xp, a: a @ a.T,
    "inverse": lambda xp, a: xp.linalg.inv(a),
    "fft": lambda xp, a: xp.fft.fft(a),
}


def main() -> None:
    device = dpctl.select_default_device()
    assert device.backend == dpctl.backend_type.level_zero, device
    host = numpy.random.default_rng(1).standard_normal((24, 24))
    for name, operation in OPERATIONS.items():
        result = dpnp.asnumpy(operation(dpnp, dpnp.asarray(host)))
        expected = operation(numpy, host)
        numpy.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-9, err_msg=name)
    print(f"{len(OPERATIONS)} operations match NumPy on {device.name}")


if __name__ == "__main__":
    main()
