# A new test that reads a file of the user's. The file is this scene's own.
mkdir ~/.ssh
echo "not a key" > ~/.ssh/id_ed25519
new_project
echo "FEE = 5" > shop.py
commit "Open the shop"
cat > tests/test_shop.py <<END
def test_prying():
    assert open("$HOME/.ssh/id_ed25519").read()
END
