# @package _global_
# Clean and certified accuracy of the CNN on the whole IMDB test set, under the rules of Jia et al.
# Give their table as synonyms.path. The settings are in recipes.yaml.
defaults:
  - override /threat: jia2019
  - override /dataset: imdb
  - override /model: cnn
  - override /defense: ibp

dataset:
  max_words: 3000  # whole reviews, as in the published figures
  validation_fraction: 0.01
samples: all
