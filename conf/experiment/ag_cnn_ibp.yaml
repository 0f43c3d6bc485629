# @package _global_
# Clean and certified accuracy of the CNN on the whole AG's News test set.
# Its settings are in recipes.yaml.
defaults:
  - override /dataset: ag_news
  - override /model: cnn
  - override /defense: ibp

samples: all
