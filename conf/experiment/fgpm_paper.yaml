# @package _global_
# The main table of the FGPM paper (Wang, Yang, Deng and He, 2021), and `auto` beside its attacks.
# For the paper's other rows, give dataset=dbpedia or dataset=yahoo.
defaults:
  - override /dataset: ag_news

certify: first

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: cnn,lstm,bilstm
      defense: normal,sem,ibp,atfl
      attack: papernot,gsa,pwws,iga,fgpm,auto
