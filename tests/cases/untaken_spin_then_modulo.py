def expected() -> list[int]:
    return [10 * head + k for head in range(0, 48, 6) for k in range(6)]
