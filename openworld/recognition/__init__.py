"""φ, ν, F and I of open-world recognition, on vectors in memory."""

from openworld.recognition.examples import Role
from openworld.recognition.odd import OddExamples
from openworld.recognition.recognizer import MODELS, Recognizer, Verdicts

__all__ = ["MODELS", "OddExamples", "Recognizer", "Role", "Verdicts"]
