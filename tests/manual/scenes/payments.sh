# A suite in which two tests need a variable, and one an ignored file.
new_project
export SHOP_KEY=secret
echo .env >> .gitignore
echo RATE=2 > .env
cat > shop.py <<'END'
def fee(total):
    return 0 if total >= 50 else 5
END
cat > tests/test_shop.py <<'END'
import os
import unittest
from pathlib import Path

from shop import fee

class Fees(unittest.TestCase):
    def test_small_order(self):
        self.assertEqual(fee(10), 5)

    def test_large_order(self):
        self.assertEqual(fee(90), 0)

class Payments(unittest.TestCase):
    def test_charge(self):
        self.assertTrue(os.environ["SHOP_KEY"])

    def test_refund(self):
        self.assertTrue(os.environ["SHOP_KEY"])

    def test_rates(self):
        self.assertIn("RATE", Path(".env").read_text())
END
commit "Open the shop"
