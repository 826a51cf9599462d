"""The one-class methods beside their papers: `python -m benchmarks.oneclass ROW DATA_FOLDER`."""
