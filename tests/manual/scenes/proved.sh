# A fix has been proved, and its file has been edited since.
cd "$(examples/shop/start ~/shop)"
sed -i 's/fee(90)/fee(50)/' tests/test_shop.py
claimcheck pr --claim "free shipping from 50 is fixed" --entity fee
sed -i 's/else 5/else 6/' shop.py
