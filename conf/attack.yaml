defaults:
  - shared
  - _self_
  - attack: auto
  - victim: null
  - experiment: null

checkpoint: null  # a model trained here, instead of the training keys
transfer: null  # instead of attacking, score the adversarial texts of the runs in this folder
samples: 1000  # or all
sample_seed: 0
max_queries: null  # per text
max_seconds: null  # for the whole search
certify: true  # also try for proofs, where the model allows; `first` attacks only the rest
fail_under: null  # exit non-zero when accuracy under attack is, or may be, below this fraction
shards: null  # processes that share the texts; null is trainer.devices, or a launcher's tasks
reuse: true  # false attacks anew, and keeps no verdicts in the store

hydra:
  output_subdir: null  # the command writes .hydra itself, once another job's is out of the way
  job:
    name: attack
  help:
    header: |
      synshield-attack measures one model under one attack. Given training keys, it reuses the
      model that was trained with them, or trains it first.

        synshield-attack defense=atfl attack=pwws samples=200
        synshield-attack checkpoint=PATH dataset.test=reviews.csv fail_under=0.8
        synshield-attack victim=hf victim.name=NAME dataset=file dataset.test=reviews.csv

      Its own keys: checkpoint, victim.classes, samples (a number, or all), split, max_queries,
      max_seconds, fail_under, shards, threat.candidates, threat.max_fraction.
