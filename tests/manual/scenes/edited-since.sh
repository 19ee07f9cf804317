# `mutate` has run on two functions, and one of them has been edited since.
new_project
cat > shop.py <<'END'
def fee(order):
    return order.fee

def name(order):
    return order.name
END
cat > tests/test_shop.py <<'END'
from types import SimpleNamespace

from shop import fee, name

def test_fee():
    assert fee(SimpleNamespace(fee=5)) == 5

def test_name():
    assert name(SimpleNamespace(name="Ada")) == "Ada"
END
commit "Open the shop"
claimcheck mutate
sed -i 's/order.fee/abs(order.fee)/' shop.py
