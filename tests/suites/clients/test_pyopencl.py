"""PyOpenCL's generated kernels against NumPy."""

from typing import Any

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import algorithm, array, bitonic_sort, clmath, clrandom, scan

SIZES = [1, 255, 4097, 300_001]
RANDOM = np.random.default_rng(1)


@pytest.fixture(scope="module")
def queue() -> Any:
    platform = cl.get_platforms()[0]
    assert platform.name == "Zeolite"
    return cl.CommandQueue(cl.Context(platform.get_devices()[:1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_array_arithmetic(queue: Any, dtype: Any) -> None:
    a, b = (RANDOM.uniform(1, 2, 10_001).astype(dtype) for _ in range(2))
    x, y = array.to_device(queue, a), array.to_device(queue, b)
    got = (clmath.sin(2 * x + y) / y - clmath.exp(x) ** 2)[3:].get()
    np.testing.assert_allclose(got, (np.sin(2 * a + b) / b - np.exp(a) ** 2)[3:], rtol=1e-5)


def test_indexing(queue: Any) -> None:
    values, indices = RANDOM.integers(-99, 99, 5000), RANDOM.permutation(5000)
    x = array.to_device(queue, values)
    taken = array.take(array.if_positive(x, x * 7, -x), array.to_device(queue, indices))
    np.testing.assert_array_equal(taken.get(), np.where(values > 0, values * 7, -values)[indices])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_reductions(queue: Any, size: int, dtype: Any) -> None:
    values = RANDOM.integers(-50, 50, size).astype(dtype)
    x = array.to_device(queue, values)
    got = [array.sum(x), array.min(x), array.max(x), array.dot(x, x)]
    assert [item.get() for item in got] == [sum(values), min(values), max(values), values @ values]


@pytest.mark.parametrize("size", SIZES)
def test_scans(queue: Any, size: int) -> None:
    values = RANDOM.integers(0, 100, size).astype(np.int32)
    x = array.to_device(queue, values)
    np.testing.assert_array_equal(array.cumsum(x).get(), np.cumsum(values))
    kept, count, _ = algorithm.copy_if(x, "ary[i] > 70")
    np.testing.assert_array_equal(kept.get()[: count.get()], values[values > 70])
    exclusive = scan.ExclusiveScanKernel(queue.context, np.int32, "a+b", "0")
    np.testing.assert_array_equal(exclusive(x).get(), np.cumsum(values) - values)


@pytest.mark.parametrize("size", SIZES)
def test_radix_sort(queue: Any, size: int) -> None:
    values = RANDOM.integers(0, 1 << 20, size).astype(np.int32)
    sort = algorithm.RadixSort(queue.context, "int *ary", "ary[i]", ["ary"])
    (result,), _ = sort(array.to_device(queue, values), key_bits=20)
    np.testing.assert_array_equal(result.get(), np.sort(values))


def test_bitonic_sort(queue: Any) -> None:
    values = RANDOM.random((2, 2048), dtype=np.float32)
    result, _ = bitonic_sort.BitonicSort(queue.context)(array.to_device(queue, values), axis=1)
    np.testing.assert_array_equal(result.get(), np.sort(values, axis=1))


@pytest.mark.parametrize("generator", [clrandom.PhiloxGenerator, clrandom.ThreefryGenerator])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_random_numbers(queue: Any, generator: Any, dtype: Any) -> None:
    size = 1 << 18
    uniform, again = (
        generator(queue.context, seed=7).uniform(queue, size, dtype).get() for _ in range(2)
    )
    np.testing.assert_array_equal(uniform, again)
    # The Kolmogorov-Smirnov bound at a significance of 0.001.
    assert np.abs(np.sort(uniform) - np.linspace(0, 1, size)).max() < 1.95 / np.sqrt(size)
    normal = generator(queue.context, seed=7).normal(queue, size, dtype, mu=3, sigma=2).get()
    np.testing.assert_allclose([normal.mean(), normal.std()], [3, 2], atol=0.02)
