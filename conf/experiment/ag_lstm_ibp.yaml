# @package _global_
# Clean and certified accuracy of the LSTM on the whole AG's News test set.
# Its settings are in recipes.yaml. The attack puts the certificates to the test.
defaults:
  - override /dataset: ag_news
  - override /model: lstm
  - override /defense: ibp
  - override /attack: fgpm

samples: all
