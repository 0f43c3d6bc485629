defaults:
  - parts/cnn_schedule
