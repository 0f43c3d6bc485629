# @package _global_
# The main table of the SEM paper (Wang, Jin, Yang and He, 2021), and `auto` beside its attacks.
# For the paper's other rows, give dataset=ag_news or dataset=yahoo. BERT with IBP is skipped.
defaults:
  - override /dataset: imdb

certify: first

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: cnn,lstm,bilstm,bert
      defense: normal,at,ibp,sem
      attack: gsa,pwws,ga,auto
