"""OpenCV's UMat path against its CPU code.

OpenCV falls back to the CPU without a word, so each operation runs in a process of its own, whose
log must show a launch and no failed build.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import pytest

WARP = np.array([[0.9, 0.1, 3], [-0.1, 0.9, 5]])
SQUARE = np.ones((3, 3), np.uint8)

# Each operation on a colour and a grey image, and the largest difference that rounding explains.
OPERATIONS: dict[str, tuple[Callable[[Any, Any], Any], float]] = {
    "add": (lambda colour, _: cv2.add(colour, colour), 0),
    "addWeighted": (lambda colour, _: cv2.addWeighted(colour, 0.3, colour, 0.4, 5), 1),
    "bilateralFilter": (lambda _, grey: cv2.bilateralFilter(grey, 5, 30, 30), 1),
    "blur": (lambda _, grey: cv2.blur(grey, (5, 5)), 1),
    "cvtColor": (lambda colour, _: cv2.cvtColor(colour, cv2.COLOR_BGR2HSV), 1),
    "dilate": (lambda _, grey: cv2.dilate(grey, SQUARE), 0),
    "equalizeHist": (lambda _, grey: cv2.equalizeHist(grey), 1),
    "flip": (lambda colour, _: cv2.flip(colour, -1), 0),
    "GaussianBlur": (lambda _, grey: cv2.GaussianBlur(grey, (7, 7), 1.5), 1),
    "integral": (lambda _, grey: cv2.integral(grey), 0),
    "Laplacian": (lambda _, grey: cv2.Laplacian(grey, cv2.CV_32F, ksize=5), 0),
    "medianBlur": (lambda _, grey: cv2.medianBlur(grey, 3), 0),
    "minMaxLoc": (lambda _, grey: cv2.minMaxLoc(grey)[:2], 0),
    "pyrDown": (lambda colour, _: cv2.pyrDown(colour), 1),
    "resize": (lambda colour, _: cv2.resize(colour, (201, 133)), 1),
    "Sobel": (lambda _, grey: cv2.Sobel(grey, cv2.CV_32F, 1, 0), 0),
    "sumElems": (lambda colour, _: cv2.sumElems(colour), 0),
    "threshold": (lambda _, grey: cv2.threshold(grey, 128, 255, cv2.THRESH_BINARY)[1], 0),
    "transpose": (lambda _, grey: cv2.transpose(grey), 0),
    "warpAffine": (lambda _, grey: cv2.warpAffine(grey, WARP, (256, 192)), 1),
}


def compare(name: str) -> None:
    operation, tolerance = OPERATIONS[name]
    coarse = np.random.default_rng(1).integers(0, 256, (24, 32, 3), dtype=np.uint8)
    colour = cv2.resize(coarse, (320, 240), interpolation=cv2.INTER_CUBIC)
    grey = colour[:, :, 1].copy()
    assert cv2.ocl.useOpenCL() and cv2.ocl.Device.getDefault().vendorName() == "Zeolite"
    got = operation(cv2.UMat(colour), cv2.UMat(grey))
    got = got.get() if isinstance(got, cv2.UMat) else got
    np.testing.assert_allclose(np.float64(got), operation(colour, grey), rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(name: str) -> None:
    variables = {
        "OPENCV_OPENCL_DEVICE": ":CPU:",
        "OPENCV_OPENCL_CACHE_ENABLE": "0",
        "ZEOLITE_LOG": "cl_on_ze=debug",
    }
    command = [sys.executable, "-B", __file__, name]
    result = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr[-2000:]
    assert "clEnqueueNDRangeKernel\n" in result.stderr, result.stderr[-2000:]
    assert "a build failed" not in result.stderr
    assert "clEnqueueNDRangeKernel returned" not in result.stderr


if __name__ == "__main__":
    compare(sys.argv[1])
