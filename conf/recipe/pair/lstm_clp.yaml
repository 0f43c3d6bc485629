defaults:
  - parts/lstm_schedule
