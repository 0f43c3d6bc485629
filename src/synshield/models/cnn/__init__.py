"""The Word-CNN, with its bounds and its fast scorer."""

from synshield.models.cnn.model import WordCNN

__all__ = ["WordCNN"]
