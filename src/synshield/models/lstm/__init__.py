"""The LSTM and the Bi-LSTM, with their bounds and their fast scorer."""

from synshield.models.lstm.model import WordBiLSTM, WordLSTM

__all__ = ["WordBiLSTM", "WordLSTM"]
