"""What the models over word vectors share."""

from synshield.models.word.classifier import WordClassifier

__all__ = ["WordClassifier"]
