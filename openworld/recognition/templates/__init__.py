"""φ and ν for log lines: a line is known when it fits the template of an example."""
