defaults:
  - parts/cnn_schedule
  - parts/word_fgpm
