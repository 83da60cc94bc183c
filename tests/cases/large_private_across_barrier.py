def expected() -> list[int]:
    return [sum((j + g) ^ g for j in range(1023 - g % 7, -1, -7)) for g in range(256)]
