"""An OpenCL C kernel with pyopencl: zeolite run -- python squares.py"""

import numpy
import pyopencl
import pyopencl.array

platform = next(platform for platform in pyopencl.get_platforms() if platform.name == "Zeolite")
context = pyopencl.Context(platform.get_devices()[:1])
queue = pyopencl.CommandQueue(context)
source = "kernel void square(global int *p) { p[get_global_id(0)] *= p[get_global_id(0)]; }"
program = pyopencl.Program(context, source).build()

numbers = numpy.arange(10_000, dtype=numpy.int32)
on_device = pyopencl.array.to_device(queue, numbers)
program.square(queue, numbers.shape, None, on_device.data)
numpy.testing.assert_array_equal(on_device.get(), numbers**2)
print(f"the squares are right on {queue.device.name}")
