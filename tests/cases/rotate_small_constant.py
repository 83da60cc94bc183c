def expected() -> list[int]:
    def rol(value: int, n: int) -> int:
        bits = format(value, "032b")
        bits = bits[n % 32 :] + bits[: n % 32]
        return int(bits, 2) - (2**32 if bits[0] == "1" else 0)

    return [rol(5 if g < 64 else 0x8003, g) for g in range(128)]
