def clamp(n):
    if n < 0:
        return 0
    return n
