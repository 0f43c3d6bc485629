# @package _global_
# The keys that training and attacking share. Later entries of `defaults` win over earlier ones.
defaults:
  - _self_
  - threat: papers  # before dataset, whose config may choose another
  - dataset: demo
  - model: cnn
  - defense: normal
  - logger: csv
  # Your own training settings, by file name. They win over the built-in recipes.
  - optional recipe/model: ${model}
  - optional recipe/defense: ${defense}
  - optional recipe/pair: ${model}_${defense}

# Declared here so that one sweep can set them for every choice. A choice that uses one sets it.
dataset: {path: null, name: null, train: null, test: null, text: null, label: null, classes: null,
          format: null, delimiter: null, encoding: null, header: null, quotes: null, sheet: null}
defense: {delta: null, k: null, alpha: null, lam: null}

synonyms:
  path: null  # vectors or a JSON table; null downloads the counter-fitted vectors
embeddings:
  path: null  # a word model's starting vectors; null downloads GloVe, and `random` takes none

seed: 0
split: test  # or validation, for choosing settings
store: store  # the folder where trained models and attack results are kept

# Here and in the groups, ${recipe:X} is the value that recipes.yaml gives the key, or else X.
optimizer:
  batch_size: ${recipe:64}  # per process
  lr: ${recipe:1e-3}
  embedding_lr: ${recipe:null}  # null is lr
  weight_decay: ${recipe:0.0}
  warmup: ${recipe:0.0}  # share of training over which the rate rises from 0
  decay: ${recipe:1.0}  # share of training, at the end, over which it falls to 0

# Arguments of Lightning's Trainer. Add any other as +trainer.NAME=VALUE.
trainer:
  max_epochs: ${recipe:2}
  accelerator: auto  # or cpu, gpu
  devices: 1  # GPUs, or CPU processes, on each node
  num_nodes: 1
  strategy: auto
  precision: auto  # bf16-mixed where the hardware has it, else 32-true
  enable_progress_bar: true

hydra:
  # With microseconds, or two commands that start in one second would share a folder.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  callbacks:
    sweep:
      _target_: synshield.cli.sweep_start.SweepStart
  job_logging:
    formatters:
      simple:
        format: "%(message)s"
    root:
      level: WARNING
    loggers:
      synshield:
        level: INFO
  hydra_logging:
    root:
      level: WARNING
    loggers:
      hydra: {level: INFO}
      hydra_plugins: {level: INFO}
      synshield: {level: INFO}
  help:
    template: |
      ${hydra.help.header}
      Choices, as model=cnn:

      $APP_CONFIG_GROUPS
      Common keys, as dataset.test=reviews.csv:

        dataset.train, dataset.test   your files, with dataset=file
        dataset.text, dataset.label   their columns, where these are not obvious
        dataset.path                  a benchmark's folder; unset, it is downloaded
        synonyms.path                 word vectors, or a JSON table of synonyms
        embeddings.path               a word model's starting vectors, or `random`
        defense.delta, .k, .alpha, .lam
        trainer.max_epochs, trainer.devices, optimizer.lr, seed
        store                         where models and results are kept for reuse

      Flags:

        -m                 sweep, as in -m defense=normal,sem seed=0,1. Add hydra/launcher=joblib
                           to use this machine's GPUs or cores, or hydra/launcher=slurm
        --cfg job          show every key and its value for the choices given, and run nothing
        --config-dir DIR   also take choices from your own folder
        --hydra-help       Hydra's other flags
