"""One module per page. Each has `draw(visit)`, and the actions that only it offers."""
