def expected() -> list[int]:
    out: list[int] = []
    for base in (0, 16):
        acc = list(range(base, base + 16))
        for step in (1, 2):
            acc = [a + step for a in acc]
            acc = [a + b for a, b in zip(acc, acc[1:] + acc[:1], strict=True)]
        out += [a + sum(range(3, 3 + l % 4)) for l, a in enumerate(acc)]
    return out
