"""oneMKL's GPU kernels through dpnp, against NumPy, at sizes that dpnp's own tests do not reach."""

from collections.abc import Callable
from typing import Any

import dpnp
import numpy as np
import pytest

Shape = tuple[int, ...]

TYPES = pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])


def random(shape: Shape, dtype: str) -> Any:
    real, imaginary = np.random.default_rng(shape).standard_normal((2, *shape))
    return (real + 1j * imaginary if dtype[0] == "c" else real).astype(dtype)


def positive_definite(shape: Shape, dtype: str) -> Any:
    a = random(shape, dtype)
    return (a @ a.conj().swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1])).astype(dtype)


def check(operation: Callable[..., Any], *inputs: Any) -> None:
    """`operation` takes the array module and the inputs."""
    assert dpnp.empty(1).sycl_device.is_gpu
    result = dpnp.asnumpy(operation(dpnp, *map(dpnp.asarray, inputs)))
    precise = (a.astype(np.promote_types(a.dtype, "f8")) for a in inputs)
    expected = operation(np, *precise)
    units = 8 if inputs[0].dtype == "f2" else 2000
    tolerance = units * float(np.finfo(inputs[0].dtype).eps) * abs(expected).max()
    np.testing.assert_allclose(result, expected, 0, tolerance)


@TYPES
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((257, 129), (129, 300)),
        ((3, 2000), (2000, 5)),
        ((5, 70, 33), (5, 33, 41)),
        ((700, 300), (300,)),
        ((300,), (300, 700)),
        ((100_001,), (100_001,)),
    ],
    ids=str,
)
def test_product(left: Shape, right: Shape, dtype: str) -> None:
    check(lambda _, a, b: a @ b, random(left, dtype), random(right, dtype))


def test_product_of_halves() -> None:
    """dpnp has only this form for halves. Its error grows quickly with the sums' length."""
    check(lambda _, a, b: a @ b, random((5, 70, 33), "f2"), random((5, 33, 41), "f2"))


@TYPES
def test_product_of_views(dtype: str) -> None:
    a = random((150, 150), dtype)
    check(lambda _, a: a.T @ a[:, 10:90] + a @ a[:80].T + a.T @ a[20:100].T, a)
    check(lambda _, a: a @ a.T, a)


@TYPES
@pytest.mark.parametrize("shape", [(300, 300), (20, 12, 12), (3, 70, 70)], ids=str)
@pytest.mark.parametrize("name", ["solve", "inv", "cholesky", "slogdet", "qr", "eigvalsh", "svd"])
def test_factorisation(name: str, shape: Shape, dtype: str) -> None:
    operations: dict[str, Callable[[Any, Any], Any]] = {
        "solve": lambda xp, a: xp.linalg.solve(a, a[..., :3] + 1),
        "slogdet": lambda xp, a: xp.linalg.slogdet(a)[1],
        "qr": lambda xp, a: xp.matmul(*xp.linalg.qr(a)),
        "svd": lambda xp, a: xp.linalg.svd(a)[1],
    }
    plain = operations.get(name, lambda xp, a: getattr(xp.linalg, name)(a))
    check(plain, positive_definite(shape, dtype))


@TYPES
@pytest.mark.parametrize(
    "shape", [(1024,), (1000,), (1009,), (1 << 18,), (60, 128), (96, 35), (16, 20, 32)], ids=str
)
def test_transform(shape: Shape, dtype: str) -> None:
    a = random(shape, dtype)
    if dtype[0] == "c":
        check(lambda xp, a: xp.fft.fftn(a), a)
        check(lambda xp, a: xp.fft.ifft(a, axis=0), a)
    else:
        check(lambda xp, a: xp.fft.rfftn(a), a)
        check(lambda xp, a: xp.fft.irfft(xp.fft.rfft(a), shape[-1]), a)


@pytest.mark.parametrize(("name", "mean", "variance"), [("rand", 0.5, 1 / 12), ("randn", 0.0, 1.0)])
def test_random_numbers(name: str, mean: float, variance: float) -> None:
    numbers = dpnp.asnumpy(getattr(dpnp.random.RandomState(1), name)(1_000_000))
    np.testing.assert_allclose([numbers.mean(), numbers.var()], [mean, variance], 0, 0.01)
