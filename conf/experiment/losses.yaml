# @package _global_
# The FGPM paper's table of six losses for adversarial training, on test texts as there.
# To choose a loss for your own use, add split=validation.
defaults:
  - override /dataset: ag_news

certify: first
# Without our recipe's help, which would hide the differences between the losses. CLP has none.
defense: {steps: 3, smoothing: 0, word_dropout: 0.0}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: cnn,lstm,bilstm
      defense: standard,trades,mma,mart,clp,atfl
      attack: papernot,gsa,pwws,ga,iga,fgpm,auto
