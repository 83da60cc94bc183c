"""As much of oneDNN's C interface as it takes to run a primitive on seeded data."""

import ctypes as c
import sys
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

LIBRARY = c.CDLL(f"{sys.prefix}/lib/libdnnl.so")
LIBRARY.dnnl_primitive_desc_query_md.restype = c.c_void_p
LIBRARY.dnnl_memory_desc_get_size.restype = c.c_size_t

CPU, GPU = 1, 2
IN_ORDER = 1
ANY_LAYOUT = 1
QUERY_IMPLEMENTATION, QUERY_ARGUMENT, QUERY_RANK, QUERY_DIMENSIONS = 0x8, 0xFF, 0x100, 0x101
ALLOCATE = c.c_void_p(-1)
Dimensions = c.c_int64 * 12


class Type(IntEnum):
    f16 = 1
    bf16 = 2
    f32 = 3
    s8 = 5
    f64 = 7


class Argument(IntEnum):
    SRC = 0x1
    SRC_1 = 0x2
    DST = 0x11
    WEIGHTS = 0x21
    BIAS = 0x29
    MEAN = 0x31
    VARIANCE = 0x32
    SCALE = 0x33
    SHIFT = 0x34
    DIFF_SRC = 0x81
    DIFF_DST = 0x91
    DIFF_WEIGHTS = 0xA1
    DIFF_SCALE = 0xFF
    DIFF_SHIFT = 0x100


class Binding(c.Structure):
    _fields_ = (("argument", c.c_int), ("memory", c.c_void_p))


def call(name: str, *arguments: Any) -> None:
    def convert(value: Any) -> Any:
        if isinstance(value, tuple):
            return Dimensions(*value)
        if isinstance(value, int):
            return c.c_int64(value)
        return c.c_float(value) if isinstance(value, float) else value

    status = getattr(LIBRARY, f"dnnl_{name}")(*map(convert, arguments))
    assert status == 0, f"dnnl_{name} returned {status}"


def create(name: str, *arguments: Any) -> c.c_void_p:
    handle = c.c_void_p()
    call(name, c.byref(handle), *arguments)
    return handle


def tensor(shape: tuple[int, ...], element: Type, layout: str = "abcde") -> c.c_void_p:
    """`layout` lists the dimensions from the outermost. With "any" the primitive chooses."""
    if layout == "any":
        return create("memory_desc_create_with_tag", len(shape), shape, element, ANY_LAYOUT)
    strides, step = [0] * len(shape), 1
    for letter in reversed(layout[: len(shape)]):
        axis = ord(letter) - ord("a")
        strides[axis], step = step, step * shape[axis]
    return create("memory_desc_create_with_strides", len(shape), shape, element, tuple(strides))


def shape_of(description: c.c_void_p) -> tuple[int, ...]:
    rank, dimensions = c.c_int(), c.POINTER(Dimensions)()
    call("memory_desc_query", description, QUERY_RANK, c.byref(rank))
    call("memory_desc_query", description, QUERY_DIMENSIONS, c.byref(dimensions))
    return tuple(dimensions.contents[: rank.value])


@dataclass
class Primitive:
    description: c.c_void_p
    outputs: tuple[Argument, ...] = (Argument.DST,)

    def implementation(self) -> str:
        name = c.c_char_p()
        call("primitive_desc_query", self.description, QUERY_IMPLEMENTATION, 0, c.byref(name))
        return (name.value or b"").decode()


class Engine:
    def __init__(self, kind: int) -> None:
        self.handle = create("engine_create", kind, 0)
        self.stream = create("stream_create", self.handle, IN_ORDER)

    def describe(self, kind: str, *arguments: Any, attributes: Any = None) -> c.c_void_p:
        return create(f"{kind}_primitive_desc_create", self.handle, *arguments, attributes)

    def run(self, primitive: Primitive) -> list[Any]:
        """Returns the outputs. The inputs are small integers, which every type holds exactly."""
        places = {}
        for argument in Argument:
            query = LIBRARY.dnnl_primitive_desc_query_md
            description = c.c_void_p(query(primitive.description, QUERY_ARGUMENT, argument))
            if not description or not LIBRARY.dnnl_memory_desc_get_size(description):
                continue
            own = create("memory_create", description, self.handle, ALLOCATE)
            shape = shape_of(description)
            places[argument] = own, description
            if argument not in primitive.outputs:
                least = 1 if argument == Argument.VARIANCE else -3
                self.write(
                    own, description, np.random.default_rng(argument).integers(least, 4, shape)
                )
        self.execute(primitive.description, {key: own for key, (own, _) in places.items()})
        return [self.read(*places[argument]) for argument in primitive.outputs]

    def execute(self, description: c.c_void_p, memories: dict[Argument, c.c_void_p]) -> None:
        bindings = (Binding * len(memories))(*(Binding(*pair) for pair in memories.items()))
        primitive = create("primitive_create", description)
        call("primitive_execute", primitive, self.stream, len(bindings), bindings)
        call("stream_wait", self.stream)

    def reorder(
        self, source: c.c_void_p, of_source: Any, target: c.c_void_p, of_target: Any
    ) -> None:
        sides = of_source, self.handle, of_target, self.handle
        description = create("reorder_primitive_desc_create", *sides, None)
        self.execute(description, {Argument.SRC: source, Argument.DST: target})

    def write(self, memory: c.c_void_p, description: c.c_void_p, values: Any) -> None:
        plain = tensor(values.shape, Type.f32)
        staging, pointer = create("memory_create", plain, self.handle, ALLOCATE), c.c_void_p()
        call("memory_map_data", staging, c.byref(pointer))
        c.memmove(pointer, values.astype(np.float32).tobytes(), 4 * values.size)
        call("memory_unmap_data", staging, pointer)
        self.reorder(staging, plain, memory, description)

    def read(self, memory: c.c_void_p, description: c.c_void_p) -> Any:
        values = np.empty(shape_of(description), np.float32)
        plain = tensor(values.shape, Type.f32)
        staging, pointer = create("memory_create", plain, self.handle, ALLOCATE), c.c_void_p()
        self.reorder(memory, description, staging, plain)
        call("memory_map_data", staging, c.byref(pointer))
        c.memmove(values.ctypes.data, pointer, values.nbytes)
        call("memory_unmap_data", staging, pointer)
        return values
