def clamp(n):
    return n
