"""Builds the SPIR-V modules in the dpnp and dpctl wheels, and creates their kernels.

Reports the processor time of each, in this process and the compile workers together.
"""

import argparse
import ctypes as c
import re
import statistics
import struct
import sys
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

# The magic number, a version, three more words, and then OpCapability.
HEADER = re.compile(
    rb"\x03\x02\x23\x07\x00[\x00-\x06]\x01\x00.{8}\x00{4}\x11\x00\x02\x00", re.DOTALL
)
OP_LINE, OP_FUNCTION, OP_FUNCTION_END, OP_NO_LINE = 8, 54, 56, 317
CONTEXT_DESC, MODULE_DESC, KERNEL_DESC = 0x0D, 0x1B, 0x1D


def module_end(data: bytes, start: int) -> int:
    """Where the last function ends, which is all that marks the end of a module."""
    at, end, between_functions = start + 20, start, False
    while at + 4 <= len(data):
        opcode, words = struct.unpack_from("<HH", data, at)
        if words == 0 or between_functions and opcode not in (OP_FUNCTION, OP_LINE, OP_NO_LINE):
            break
        at += 4 * words
        if opcode in (OP_FUNCTION, OP_FUNCTION_END):
            between_functions, end = opcode == OP_FUNCTION_END, at
    return end


def modules(step: int) -> Iterator[tuple[str, bytes]]:
    for library in sorted(Path(sysconfig.get_path("purelib")).glob("dp[nc][pt]*/**/*.so")):
        data = library.read_bytes()
        for start in [found.start() for found in HEADER.finditer(data)][::step]:
            if spirv := data[start : module_end(data, start)]:
                yield f"{library.name}+{start:#x}", spirv


def processor_seconds() -> float:
    lists = Path("/proc/self/task").glob("*/children")
    workers = [pid for children in lists for pid in children.read_text().split()]
    threads = [path for pid in workers for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return time.process_time() + sum(int(path.read_text().split()[0]) for path in threads) / 1e9


class Builder:
    def __init__(self) -> None:
        self.ze = c.CDLL("libze_loader.so.1")
        driver, self.device, self.context = c.c_void_p(), c.c_void_p(), c.c_void_p()
        self.call("zeInit", 0)
        self.call("zeDriverGet", c.byref(c.c_uint32(1)), c.byref(driver))
        self.call("zeDeviceGet", driver, c.byref(c.c_uint32(1)), c.byref(self.device))
        description = struct.pack("IPI", CONTEXT_DESC, 0, 0)
        self.call("zeContextCreate", driver, description, c.byref(self.context))

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.ze, function)(*arguments):
            raise RuntimeError(f"{function} gave {status:#x}")

    def build(self, spirv: bytes) -> None:
        module, kernel, count = c.c_void_p(), c.c_void_p(), c.c_uint32(0)
        code = c.create_string_buffer(spirv)
        description = struct.pack("IPINPPP", MODULE_DESC, 0, 0, len(spirv), c.addressof(code), 0, 0)
        self.call("zeModuleCreate", self.context, self.device, description, c.byref(module), None)
        self.call("zeModuleGetKernelNames", module, c.byref(count), None)
        names = (c.c_void_p * count.value)()
        self.call("zeModuleGetKernelNames", module, c.byref(count), names)
        for name in names:
            description = struct.pack("IPIP", KERNEL_DESC, 0, 0, name)
            self.call("zeKernelCreate", module, description, c.byref(kernel))
            self.call("zeKernelDestroy", kernel)
        self.call("zeModuleDestroy", module)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=1, help="build only every STEP-th module")
    builder, times, failures = Builder(), [], 0
    for name, spirv in modules(parser.parse_args().step):
        start = processor_seconds()
        try:
            builder.build(spirv)
        except RuntimeError as error:
            print(f"{name}: {error}; ZEOLITE_LOG=warn gives the cause", flush=True)
            failures += 1
        else:
            times.append(1000 * (processor_seconds() - start))
    print(f"{len(times)} modules built, {failures} failed")
    percentiles = statistics.quantiles(times, n=100)
    print(
        f"processor time in ms: median {percentiles[49]:.1f}, 90% {percentiles[89]:.1f}, "
        f"99% {percentiles[98]:.1f}, most {max(times):.0f}"
    )
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
