def expected() -> list[int]:
    return [16 * (g + g % 2) + 11 + g % 2 + g + g % 3 for g in range(12)]
