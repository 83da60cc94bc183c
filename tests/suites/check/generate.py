"""Prints random kernels for launch.py: each once as it is, and once with a fault planted in it."""

import argparse
import random
from collections.abc import Callable

SYNC = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
# The elements of each array that any work-item may read.
SIZES = {"in": 128, "tile": 64, "shared": 64, "own": 8, "table": 16}


class Kernel:
    """Random choices depend on the seed alone, so the two forms differ only at the fault."""

    def __init__(self, seed: int, is_faulty: bool) -> None:
        self.dice = random.Random(seed)
        self.name = f"{'faulty' if is_faulty else 'right'}_{seed}"
        self.is_faulty = is_faulty
        self.helpers: list[str] = []
        self.names = 0

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def index(self, size: int) -> str:
        step, start = self.dice.randrange(1, 9), self.dice.randrange(size)
        forms = [f"(l * {step} + {start}) % {size}", f"v % {size}", f"{start} * one"]
        return self.dice.choice([*forms, f"min(g, {size - 1})", f"(l ^ {start}) & {size - 1}"])

    def permutation(self) -> str:
        odd, start = 2 * self.dice.randrange(8) + 1, self.dice.randrange(64)
        return self.dice.choice([f"(l * {odd} + {start}) % 64", f"l ^ {start}", "63 - l"])

    def read(self, array: str, index: str, mark: str = "") -> list[str]:
        """Reads directly, through a pointer that has strayed, or in a function."""
        space = {"in": "global", "own": "private", "table": "constant"}.get(array, "local")
        name, away = self.fresh("p"), self.dice.randrange(-300, 300)
        match self.dice.randrange(4):
            case 0:
                return [f"v += {array}[{index}];{mark}"]
            case 1:
                start = f"{space} int* {name} = {array} + {away};"
                return [start, f"v ^= {name}[(int)({index}) - {away}];{mark}"]
            case 2:
                walk = f"for (int k = 0; k < one + 1; k++) {name} += {away} * one;"
                read = f"v += {name}[(int)({index}) - 2 * {away}];{mark}"
                return [f"{space} int* {name} = {array};", walk, read]
        space = self.dice.choice([space, space if space == "constant" else ""])
        head = f"int {self.name}_{name}({space} int* from, int at) {{"
        self.helpers += [head, f"return from[at];{mark}", "}"]
        return [f"v += {self.name}_{name}({array}, {index});"]

    def nest(self, lines: list[str]) -> list[str]:
        """Puts lines in control flow that some work-item of each group gets through."""
        modulus = self.dice.randrange(1, 9)
        heads = [f"if (l % {modulus} == 0)", "if (in[l] >= 0)", "switch (one) case 1:"]
        heads.append(f"for (int k = 0; k < one + l % {modulus}; k++)")
        for _ in range(self.dice.randrange(3)):
            lines = [self.dice.choice(heads) + " {", *lines, "}"]
        return lines

    def statement(self) -> list[str]:
        array, other = self.dice.choice(list(SIZES)), self.dice.choice(["tile", "shared"])
        match self.dice.randrange(6):
            case 0:
                return [SYNC, f"{other}[{self.permutation()}] = v & 255;", SYNC]
            case 1:
                return [SYNC, f"atomic_add(&{other}[{self.index(64)}], 1);", SYNC]
            case 2:
                return self.nest([f"own[{self.index(8)}] = v * 3;"])
            case 3:
                return self.nest(["out[g] += v;"])
        return self.nest(self.read(array, self.index(SIZES[array])))

    def pick(self, right: str, wrong: str) -> str:
        return wrong if self.is_faulty else right

    def mark(self, kind: str) -> str:
        return self.pick("", f" // fault: {kind}")

    def outside(self, size: int) -> str:
        distance = self.dice.choice([0, 0, 1, self.dice.randrange(100_000)])
        return self.dice.choice([f"{size + distance} * one", f"-{1 + distance} * one"])

    def bad_read(self) -> list[str]:
        array = self.dice.choice(list(SIZES))
        index = self.pick(self.index(SIZES[array]), self.outside(SIZES[array]))
        return self.nest(self.read(array, index, self.mark("out of bounds")))

    def bad_write(self) -> list[str]:
        choices = [("out", 128, "g"), ("tile", 64, "l"), ("shared", 64, "l"), ("own", 8, "l % 8")]
        array, size, index = self.dice.choice(choices)
        write = f"{array}[{self.pick(index, self.outside(size))}] = v;{self.mark('out of bounds')}"
        return [SYNC, *self.nest([write]), SYNC]

    def misaligned(self) -> list[str]:
        choices = [("global", "in"), ("local", "tile"), ("private", "own"), ("constant", "table")]
        space, array = self.dice.choice(choices)
        offset = self.pick("4", str(self.dice.randrange(1, 4)))
        # Clang knows `one` inside a switch, and would fold the load.
        read = f"v += *({space} int*)(bytes + {offset} + in[l]);{self.mark('misaligned')}"
        return [f"{space} char* bytes = ({space} char*){array};", *self.nest([read])]

    def race(self) -> list[str]:
        mark, array = self.mark("data race"), self.dice.choice(["tile", "shared", "out"])
        own, distance = "g" if array == "out" else "l", self.dice.randrange(1, 64)
        write, read = f"{array}[{own}] = g + 999;{mark}", f"v += {array}[{own} ^ {distance}];{mark}"
        between_groups = f"if (l == 5) fresh[{self.pick('g', '5')}] = g + 999;{mark}"
        pairs = [[write, self.pick(SYNC, ""), read], [read, self.pick(SYNC, ""), write]]
        return [SYNC, *self.dice.choice([*pairs, [between_groups]]), SYNC]

    def uninitialised(self) -> list[str]:
        hole = self.pick("-1", str(self.dice.randrange(1, 8)))
        variable, value = self.dice.choice(
            [("unset[l]", "unset[l ^ 1]"), ("fresh[g]", "fresh[g ^ 1]"), ("x", "x")]
            + [("spare[l % 8]", "spare[l % 8]")]
        )
        value = self.dice.choice([value, f"{value} + 3", f"(int)({value} * 0.5f)", f"~{value}"])
        use = self.dice.choice([f"if (({value}) > 2) out[g]++;", f"v += in[({value}) & 63];"])
        write = f"if (l != {hole}) {variable} = l;"
        return ["int x, spare[8];", write, SYNC, use + self.mark("uninitialised")]

    def divergent(self) -> list[str]:
        limit = self.pick("64", str(self.dice.randrange(1, 64)))
        heads = [f"if (l < {limit} * one)", f"for (int k = 0; k < 1 + (l < {limit} * one); k++)"]
        return [self.dice.choice(heads) + " {", SYNC + self.mark("divergent barrier"), "}"]

    def text(self) -> str:
        faults: list[Callable[[], list[str]]] = [self.bad_read, self.bad_write, self.misaligned]
        fault = self.dice.choice([*faults, self.race, self.uninitialised, self.divergent])
        before, after = self.dice.randrange(5), self.dice.randrange(5)
        body = [line for _ in range(before) for line in self.statement()] + fault()
        body += [line for _ in range(after) for line in self.statement()]
        buffers = "global int* out, global int* in, global int* fresh"
        head = [
            f"kernel void {self.name}({buffers}, local int* tile, int one) {{",
            "local int shared[64], unset[64];",
            "int g = get_global_id(0), l = get_local_id(0), own[8] = {1, 2, 3};",
            "uint v = g;",
            "tile[l] = shared[l] = l;",
            SYNC,
        ]
        end = "out[g] = v + own[l % 8];"
        return "\n".join([*self.helpers, *head, *body, SYNC, end, "}"])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("first", type=int)
parser.add_argument("count", type=int)
arguments = parser.parse_args()
print("constant int table[16] = {3, 1, 4, 1, 5, 9, 2, 6};")
for number in range(arguments.first, arguments.first + arguments.count):
    print(Kernel(number, False).text(), Kernel(number, True).text(), sep="\n")
