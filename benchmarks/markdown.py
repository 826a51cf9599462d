def print_table(rows):
    """Prints a Markdown table line by line, as results come. The first row is the header."""
    for number, cells in enumerate(rows):
        print(
            "|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True
        )
        if number == 0:
            print("|" + " --- |" * len(cells))
    print()
