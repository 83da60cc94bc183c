from collections.abc import Callable


def expected() -> list[int]:
    stages: list[Callable[[int], int]] = [lambda x: x * 3, lambda x: x + 7, lambda x: x ^ (x >> 2)]
    restart = [0, 1, 2, 0, 1, None]

    def run(x: int) -> int:
        first: int | None = 0
        for _ in range(10):
            for stage in stages[first:]:
                x = stage(x)
            first = restart[x % 6]
            if first is None:
                break
        return x

    return [run(g) for g in range(64)]
