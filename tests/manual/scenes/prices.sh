# The change in docs/page.png: one line is guarded, one has a gap, and no test runs the third.
new_project
mkdir shop
touch shop/__init__.py
cat > shop/prices.py <<'END'
def fee(total):
    return 0 if total > 50 else 5


def can_ship(weight, limit):
    return True


def refund(total, days):
    return total
END
cat > tests/test_prices.py <<'END'
from shop.prices import can_ship, fee

def test_small_order():
    assert fee(10) == 5

def test_light_parcel():
    assert can_ship(1, 20)
END
commit "Open the shop"

git switch --quiet --create prices
sed -i -e 's/total > 50/total >= 50/' \
  -e 's/return True/return weight <= limit/' \
  -e 's/return total$/return total if days <= 30 else 0/' shop/prices.py
cat >> tests/test_prices.py <<'END'

def test_free_from_fifty():
    assert fee(50) == 0

def test_heavy_parcel():
    assert not can_ship(25, 20)
END
commit "Fix the prices"
