"""oneDNN's GPU engine against its CPU engine, which computes in single precision."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pytest
from dnnl import CPU, GPU, Argument, Engine, Primitive, Type, call, create, tensor

Shape = tuple[int, ...]

TRAINING, INFERENCE, BACKWARD = 0x40, 0x60, 0x80
DIRECT_CONVOLUTION, DIRECT_DECONVOLUTION = 0x1, 0xA
RELU, SWISH, GELU = 0x20, 0x2C, 0x31
MAX_POOLING, AVERAGE_POOLING = 0x1FF, 0x3FF
SOFTMAX, LOG_SOFTMAX = 0x30000, 0x30001
MULTIPLY, LINEAR_RESAMPLING, MAXIMUM, SUM = 0x1FFF1, 0x2FFF1, 0x2FFF2, 0x2FFF4
GIVEN_STATISTICS, SCALE_AND_SHIFT, ROOT_MEAN_SQUARE = 0x1, 0x6, 0x20
EPSILON = 1e-5

TOLERANCE = {Type.f16: 2e-3, Type.bf16: 2e-2}
FLOATS = [Type.f32, Type.f16, Type.bf16]
NORMALISED = (Argument.DST, Argument.MEAN, Argument.VARIANCE)
GRADIENTS = (Argument.DIFF_SRC, Argument.DIFF_SCALE, Argument.DIFF_SHIFT)

engine = cache(Engine)


def check(make: Callable[[Engine, Type], Primitive], element: Type = Type.f32) -> None:
    primitive = make(engine(GPU), element)
    print("implementation:", primitive.implementation())
    results = engine(GPU).run(primitive)
    for result, expected in zip(results, engine(CPU).run(make(engine(CPU), Type.f32)), strict=True):
        tolerance = TOLERANCE.get(element, 1e-4)
        assert expected.any()
        np.testing.assert_allclose(result, expected, tolerance, tolerance * abs(expected).mean())


def result_type(element: Type) -> Type:
    return Type.f32 if element == Type.s8 else element


@pytest.mark.parametrize("element", [*FLOATS, Type.s8, Type.f64], ids=lambda t: t.name)
@pytest.mark.parametrize(
    ("batch", "m", "n", "k", "layout"), [((), 64, 48, 96, "ab"), ((3,), 17, 33, 65, "acb")]
)
def test_product(element: Type, batch: Shape, m: int, n: int, k: int, layout: str) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        operations, attributes = create("post_ops_create"), create("primitive_attr_create")
        if batch and element != Type.f64:
            call("post_ops_append_eltwise", operations, RELU, 0.0, 0.0)
        call("primitive_attr_set_post_ops", attributes, operations)
        inputs = tensor((*batch, m, k), t), tensor((*batch, k, n), t, layout)
        bias = tensor((1, 1, n), result_type(t)) if batch else None
        result = tensor((*batch, m, n), result_type(t))
        return Primitive(on.describe("matmul", *inputs, bias, result, attributes=attributes))

    check(make, element)


@pytest.mark.parametrize("element", [*FLOATS, Type.s8], ids=lambda t: t.name)
@pytest.mark.parametrize(
    ("weights", "stride", "layout"),
    [((32, 16, 3, 3), 1, "any"), ((5, 16, 3, 3), 2, "acdb"), ((16, 1, 1, 3, 3), 1, "abcd")],
)
def test_convolution(element: Type, weights: Shape, stride: int, layout: str) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        source, filters = tensor((2, 16, 14, 14), t, layout), tensor(weights, t, "any")
        result = tensor((2, weights[0], 14 // stride, 14 // stride), result_type(t), layout)
        tensors = source, filters, tensor(weights[:1], result_type(t)), result
        window = (stride, stride), (0, 0), (1, 1), (2 - stride, 2 - stride)
        kind = "convolution_forward", INFERENCE, DIRECT_CONVOLUTION
        return Primitive(on.describe(*kind, *tensors, *window))

    check(make, element)


@pytest.mark.parametrize("of", ["data", "weights"])
def test_convolution_gradient(of: str) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        source, filters = tensor((2, 8, 9, 9), t, "any"), tensor((16, 8, 3, 3), t, "any")
        rest = tensor((2, 16, 7, 7), t, "any"), (1, 1), (0, 0), (0, 0), (0, 0)
        inputs = DIRECT_CONVOLUTION, source, filters
        forward = on.describe("convolution_forward", TRAINING, *inputs, None, *rest)
        bias, output = ([], Argument.DIFF_SRC) if of == "data" else ([None], Argument.DIFF_WEIGHTS)
        backward = on.describe(f"convolution_backward_{of}", *inputs, *bias, *rest, forward)
        return Primitive(backward, (output,))

    check(make)


def test_deconvolution() -> None:
    def make(on: Engine, t: Type) -> Primitive:
        inputs = tensor((1, 8, 5, 5), t), tensor((4, 8, 3, 3), t, "any"), None
        rest = tensor((1, 4, 11, 11), t), (2, 2), (0, 0), (0, 0), (0, 0)
        kind = "deconvolution_forward", INFERENCE, DIRECT_DECONVOLUTION
        return Primitive(on.describe(*kind, *inputs, *rest))

    check(make)


@pytest.mark.parametrize("element", [Type.f32, Type.f16], ids=lambda t: t.name)
def test_inner_product(element: Type) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        tensors = [tensor(shape, t) for shape in [(9, 70), (30, 70), (30,), (9, 30)]]
        return Primitive(on.describe("inner_product_forward", INFERENCE, *tensors))

    check(make, element)


@pytest.mark.parametrize("element", FLOATS, ids=lambda t: t.name)
@pytest.mark.parametrize(
    ("shape", "axis", "algorithm"),
    [
        ((7, 10), 1, SOFTMAX),
        ((32, 100), 1, LOG_SOFTMAX),
        ((4, 1000), 1, SOFTMAX),
        ((300, 512), 1, SOFTMAX),
        ((2, 19, 33), 1, SOFTMAX),
    ],
)
def test_softmax(element: Type, shape: Shape, axis: int, algorithm: int) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        data = tensor(shape, t)
        return Primitive(on.describe("softmax_forward", INFERENCE, algorithm, data, data, axis))

    check(make, element)


@pytest.mark.parametrize("shape", [(5, 37), (8, 256)])
def test_softmax_gradient(shape: Shape) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        data = tensor(shape, t)
        forward = on.describe("softmax_forward", TRAINING, SOFTMAX, data, data, 1)
        backward = on.describe("softmax_backward", SOFTMAX, data, data, data, 1, forward)
        return Primitive(backward, (Argument.DIFF_SRC,))

    check(make)


@pytest.mark.parametrize("element", FLOATS, ids=lambda t: t.name)
@pytest.mark.parametrize(
    ("shape", "flags"),
    [((6, 45), SCALE_AND_SHIFT), ((2, 16, 768), SCALE_AND_SHIFT), ((8, 256), ROOT_MEAN_SQUARE)],
)
def test_layer_normalisation(element: Type, shape: Shape, flags: int) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        data = tensor(shape, t)
        kind = "layer_normalization_forward", INFERENCE
        return Primitive(on.describe(*kind, data, data, None, EPSILON, flags))

    check(make, element)


@pytest.mark.parametrize("element", FLOATS, ids=lambda t: t.name)
@pytest.mark.parametrize(("shape", "layout"), [((4, 5, 7, 7), "abcd"), ((8, 32, 6, 6), "acdb")])
@pytest.mark.parametrize("mode", [INFERENCE, TRAINING])
def test_batch_normalisation(element: Type, shape: Shape, layout: str, mode: int) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        data = tensor(shape, t, layout)
        flags = SCALE_AND_SHIFT | (GIVEN_STATISTICS if mode == INFERENCE else 0)
        forward = on.describe("batch_normalization_forward", mode, data, data, EPSILON, flags)
        return Primitive(forward, NORMALISED[: 1 if mode == INFERENCE else 3])

    check(make, element)


# oneDNN offers no gradient of group normalisation on GPUs.
@pytest.mark.parametrize(
    ("kind", "shape", "layout", "parameters", "direction"),
    [
        ("batch", (8, 32, 6, 6), "acdb", [], "forward"),
        ("batch", (8, 32, 6, 6), "acdb", [], "backward"),
        ("layer", (2, 16, 256), "abc", [None], "forward"),
        ("layer", (2, 16, 256), "abc", [None], "backward"),
        ("group", (2, 12, 5, 5), "abcd", [3], "forward"),
    ],
)
def test_normalisation_in_training(
    kind: str, shape: Shape, layout: str, parameters: list[int | None], direction: str
) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        data = tensor(shape, t, layout)
        common = data, data, *parameters, EPSILON, SCALE_AND_SHIFT
        forward = on.describe(f"{kind}_normalization_forward", TRAINING, *common)
        if direction == "forward":
            return Primitive(forward, NORMALISED)
        backward = on.describe(f"{kind}_normalization_backward", BACKWARD, data, *common, forward)
        return Primitive(backward, GRADIENTS)

    check(make)


@pytest.mark.parametrize("algorithm", [GELU, SWISH])
def test_activation(algorithm: int) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        data = tensor((3, 1001), t)
        return Primitive(on.describe("eltwise_forward", INFERENCE, algorithm, data, data, 1.0, 0.0))

    check(make)


@pytest.mark.parametrize("algorithm", [MAX_POOLING, AVERAGE_POOLING])
@pytest.mark.parametrize("layout", ["abcd", "acdb"])
def test_pooling(algorithm: int, layout: str) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        tensors = tensor((2, 32, 9, 9), t, layout), tensor((2, 32, 5, 5), t, layout)
        window = (2, 2), (3, 3), (0, 0), (1, 1), (1, 1)
        return Primitive(on.describe("pooling_forward", INFERENCE, algorithm, *tensors, *window))

    check(make)


@pytest.mark.parametrize("algorithm", [SUM, MAXIMUM])
@pytest.mark.parametrize("result", [(1, 50, 1), (20, 1, 64)])
def test_reduction(algorithm: int, result: Shape) -> None:
    def make(on: Engine, t: Type) -> Primitive:
        tensors = tensor((20, 50, 64), t), tensor(result, t)
        return Primitive(on.describe("reduction", algorithm, *tensors, 0.0, 0.0))

    check(make)


def test_broadcast() -> None:
    def make(on: Engine, t: Type) -> Primitive:
        data = tensor((4, 32, 48), t)
        return Primitive(on.describe("binary", MULTIPLY, data, tensor((1, 32, 1), t), data))

    check(make)


def test_resampling() -> None:
    def make(on: Engine, t: Type) -> Primitive:
        tensors = None, tensor((1, 16, 5, 6), t), tensor((1, 16, 11, 9), t)
        return Primitive(on.describe("resampling_forward", INFERENCE, LINEAR_RESAMPLING, *tensors))

    check(make)
