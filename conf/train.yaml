defaults:
  - shared
  - _self_
  - experiment: null

random_words: null  # also measure accuracy with this share of words replaced at random

hydra:
  output_subdir: null  # the command writes .hydra itself, once another job's is out of the way
  job:
    name: train
  help:
    header: |
      synshield-train trains one model with one defense, and measures its clean accuracy.

        synshield-train defense=atfl
        synshield-train dataset=file dataset.train=reviews.csv defense=sem
