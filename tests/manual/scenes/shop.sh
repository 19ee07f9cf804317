# The README's example: a fix, and a new test that passes without it too.
cd "$(examples/shop/start ~/shop)"
