"""Code and tests of any size."""

FUNCTION = """
def price_{n}(items, discount=0):
    total = sum(cost * count for cost, count in items if count > 0)
    if total >= 100 and discount < 50:
        total -= total * discount / 100
    return round(total, 2)
"""
TEST = "def test_{n}():\n    assert price_{n}([(50, 2)], 10) == 90\n"


def functions(template: str, count: int) -> str:
    return "".join(template.format(n=n) for n in range(count))
