"""φ, ν, F and I of open-world recognition, on vectors in memory."""

from openworld.recognition.calibration import Feedback
from openworld.recognition.odd import OddExamples
from openworld.recognition.recognizer import MODELS, Recognizer, Verdicts
from openworld.recognition.sample import Role

__all__ = ["MODELS", "Feedback", "OddExamples", "Recognizer", "Role", "Verdicts"]
