from clamp import clamp


def test_positive():
    assert clamp(7) == 7


def test_negative():
    assert clamp(-5) == 0
