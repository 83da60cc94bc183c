"""Runs every kernel of an OpenCL C file, and checks that bad writes were not made."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

ITEMS, GROUP = 128, 64
FLAGS = cl.mem_flags

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)


def buffer(count: int, flags: int = FLAGS.READ_WRITE) -> Any:
    return cl.Buffer(context, flags | FLAGS.COPY_HOST_PTR, hostbuf=np.zeros(count, np.int32))


def shared() -> Any:
    return cl.SVMAllocation(context, 4 * ITEMS, 0, cl.svm_mem_flags.READ_WRITE)


def read(memory: Any) -> Any:
    values = np.empty(memory.size // 4, np.int32)
    cl.enqueue_copy(queue, values, memory)
    return values


def launch(kernel: Any) -> None:
    names = [kernel.get_arg_info(n, cl.kernel_arg_info.NAME) for n in range(kernel.num_args)]
    whole, fixed, inputs = buffer(4 * ITEMS), buffer(ITEMS, FLAGS.READ_ONLY), buffer(ITEMS)
    live, freed = (shared(), shared()) if {"freed", "addresses"} & set(names) else (None, None)

    def addresses() -> Any:
        assert live is not None and freed is not None
        words = np.array([live.svm_ptr, freed.svm_ptr, 0, live.svm_ptr + 4 * ITEMS], np.uint64)
        return cl.Buffer(context, FLAGS.COPY_HOST_PTR, hostbuf=words)

    makers: dict[str, Callable[[], Any]] = {
        "out": lambda: buffer(ITEMS),
        "in": lambda: inputs,
        "fresh": lambda: cl.Buffer(context, FLAGS.READ_WRITE, 4 * ITEMS),
        "part": lambda: whole.get_sub_region(4 * ITEMS, 4 * GROUP),
        "fixed": lambda: fixed,
        "null": lambda: None,
        "freed": lambda: freed,
        "addresses": addresses,
        "tile": lambda: cl.LocalMemory(4 * GROUP),
        "one": lambda: np.int32(1),
        "record": lambda: np.zeros(4, np.int32).tobytes(),
    }
    arguments = [makers[name]() for name in names]
    kernel.set_args(*arguments)
    if freed is not None:
        freed.release()
    cl.enqueue_nd_range_kernel(queue, kernel, (ITEMS,), (GROUP,)).wait()
    untouched = [read(whole)[:ITEMS], read(whole)[ITEMS + GROUP :], read(fixed), read(inputs) < 0]
    assert not any(values.any() for values in untouched), f"{kernel.function_name} wrote astray"


source = Path(sys.argv[1]).read_text()
program = cl.Program(context, source).build("-cl-std=CL3.0 -cl-kernel-arg-info -w")
for each in program.all_kernels():
    launch(each)
print("the results are right")
