"""The readers' errors name command-line options. On a page they should name its controls."""

READ_OPTIONS = "Encoding, decimal mark and sheet"

_REMEDIES = {
    "pass --encoding": f"choose its encoding under “{READ_OPTIONS}”",
    "pass --decimal , or --decimal .": f"choose the decimal mark under “{READ_OPTIONS}”",
    "choose one with --sheet": f"name one under “{READ_OPTIONS}”",
    "pass --time-format": "import it with `openworld ingest --time-format`",
    "Pass --format:": "End its name in one of",
    "; name one with --text": "; choose the column with the texts",
    "with a --label column or a --labels file": "with a column of classes",
    "their one --class": "their one class",
}


def for_the_page(message: str) -> str:
    for option, control in _REMEDIES.items():
        message = message.replace(option, control)
    return message
