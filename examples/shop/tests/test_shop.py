import unittest

from shop import fee


class Shipping(unittest.TestCase):
    def test_small_order(self):
        self.assertEqual(fee(10), 5)
