def expected() -> list[int]:
    out: list[int] = []
    for x in range(4093, 4093 - 36, -3):
        out += [x + 2, x + 10000, x + 1 + 20000, 0]
    return out
