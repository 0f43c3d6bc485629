# @package _global_
# Both papers' word models and defenses, under every attack. Narrow it with model=, defense=, attack=.
defaults:
  - override /dataset: ag_news

certify: first

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: cnn,lstm,bilstm
      defense: normal,at,ibp,sem,atfl
      attack: papernot,textfooler,fgpm,pwws,gsa,ga,iga,pso,auto
