"""What the runners for snippets and for projects share."""
