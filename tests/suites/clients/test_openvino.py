"""OpenVINO's GPU plugin against its CPU plugin."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as op
import pytest

RANDOM = np.random.default_rng(1)
SINGLE_PRECISION = {"INFERENCE_PRECISION_HINT": "f32"}


def weights(*shape: int) -> Any:
    return op.constant(RANDOM.normal(0, 0.2, shape).astype(np.float32))


def convolutional(x: Any) -> Any:
    for inputs, outputs in [(3, 16), (16, 32)]:
        x = op.convolution(x, weights(outputs, inputs, 3, 3), [1, 1], [1, 1], [1, 1], [1, 1])
        x = op.relu(op.add(x, weights(1, outputs, 1, 1)))
        x = op.max_pool(x, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0)
    return op.matmul(op.reshape(x, [0, 32 * 4 * 4], True), weights(32 * 4 * 4, 10), False, False)


def matrix_product(x: Any) -> Any:
    x = op.tanh(op.matmul(x, weights(64, 48), False, False))
    return op.matmul(x, x, False, True)


def softmax(x: Any) -> Any:
    return op.softmax(op.matmul(x, weights(64, 100), False, False), 1)


# Each network, and the shape of one item of its batch.
NETWORKS: dict[str, tuple[Callable[[Any], Any], list[int]]] = {
    "convolutional": (convolutional, [3, 16, 16]),
    "matrix product": (matrix_product, [24, 64]),
    "softmax": (softmax, [64]),
}


def make_model(name: str, batch: Any) -> Any:
    network, shape = NETWORKS[name]
    x = op.parameter(ov.PartialShape([batch, *map(ov.Dimension, shape)]), np.float32)
    return ov.Model([network(x)], [x])


def check(name: str, model: Any, batches: list[int], config: dict[str, str], bound: float) -> None:
    core = ov.Core()
    gpu = core.compile_model(model, "GPU", config)
    cpu = core.compile_model(model, "CPU", SINGLE_PRECISION)
    for batch in batches:
        x = RANDOM.normal(size=(batch, *NETWORKS[name][1])).astype(np.float32)
        expected = cpu(x)[0]
        np.testing.assert_allclose(gpu(x)[0], expected, atol=bound * np.abs(expected).max())


@pytest.mark.parametrize("name", NETWORKS)
def test_single_precision(name: str) -> None:
    check(name, make_model(name, ov.Dimension(2)), [2], SINGLE_PRECISION, 1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_default_half_precision(name: str) -> None:
    check(name, make_model(name, ov.Dimension(1)), [1], {}, 2e-2)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_dynamic_batch_twenty_times_in_a_row(name: str) -> None:
    model = make_model(name, ov.Dimension(1, 16))
    for turn in range(20):
        check(name, model, [turn % 16 + 1], SINGLE_PRECISION, 1e-4)


def test_threads_compile_a_dynamic_batch_at_once() -> None:
    def run(name: str) -> None:
        check(name, models[name], [3], SINGLE_PRECISION, 1e-4)

    models = {name: make_model(name, ov.Dimension(1, 16)) for name in NETWORKS}
    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(run, models))


def convolution(x: Any) -> Any:
    return op.convolution(x, weights(32, 32, 3, 3), [1, 1], [1, 1], [1, 1], [1, 1])


# The sizes leave remainders, for which the generated code has paths of its own.
GENERATED: dict[str, tuple[Callable[[Any], Any], list[int]]] = {
    "convolution": (convolution, [1, 32, 12, 12]),
    "matmul": (lambda x: op.matmul(x, weights(128, 96), False, False), [40, 128]),
}


@pytest.mark.parametrize("precision, bound", [("f32", 1e-5), ("f16", 2e-3), ("bf16", 2e-2)])
@pytest.mark.parametrize("name", GENERATED)
def test_machine_code_from_onednn(name: str, precision: str, bound: float) -> None:
    core = ov.Core()
    if "GPU_HW_MATMUL" not in core.get_property("GPU", "OPTIMIZATION_CAPABILITIES"):
        pytest.skip("OpenVINO uses oneDNN only on Intel's GPUs with matrix units")
    network, shape = GENERATED[name]
    x = op.parameter(shape, np.float32)
    model = ov.Model([network(x)], [x])
    gpu = core.compile_model(model, "GPU", {"INFERENCE_PRECISION_HINT": precision})
    steps = gpu.get_runtime_model().get_ordered_ops()
    assert any(step.get_rt_info()["primitiveType"].astype(str).startswith("jit:") for step in steps)
    values = RANDOM.normal(size=shape).astype(np.float32)
    expected = core.compile_model(model, "CPU", SINGLE_PRECISION)(values)[0]
    np.testing.assert_allclose(gpu(values)[0], expected, atol=bound * np.abs(expected).max())
