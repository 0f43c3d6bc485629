defaults:
  - parts/lstm_schedule
  - parts/word_fgpm
