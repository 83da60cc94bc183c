"""A kernel and a matrix product with dpnp: zeolite run -- python matmul.py"""

import dpnp
import numpy

matrix = dpnp.sin(dpnp.arange(256 * 256, dtype=dpnp.float64)).reshape(256, 256)
product = dpnp.asnumpy(matrix @ matrix)

expected = numpy.sin(numpy.arange(256 * 256, dtype=numpy.float64)).reshape(256, 256)
numpy.testing.assert_allclose(product, expected @ expected, atol=1e-9)
device = matrix.sycl_device
print(f"the product is right on {device.name}, through {device.backend.name}")
