# The three files of a snippet.
cd examples/clamp
