# Tuned training settings, for the commands and for Python alike. A recipe applies when each class
# under `when` is the job's class or a parent of it, and later recipes win. It sets only the keys
# that a config leaves open, as ${recipe:DEFAULT} or by not naming them.

# The usual settings for fine-tuning an encoder.
- when:
    model: {_target_: &encoder synshield.models.bert.FineTunedTransformer}
  optimizer: {batch_size: 32, lr: 5e-5, weight_decay: 0.01, warmup: 0.1, decay: 0.9}

# An encoder has no word vectors to start close together.
- when:
    model: {_target_: *encoder}
    defense: {_target_: &fgpm synshield.defenses.adversarial.AdversarialTraining}
  defense: {smoothing: 0, word_dropout: 0.0}

# Chosen for ATFL. The other losses share these two, so that only the losses differ.
- when:
    model: {_target_: &cnn synshield.models.cnn.WordCNN}
    defense: &losses {_target_: [*fgpm, synshield.defenses.adversarial.CLP]}
  model: {dropout: 0.3}
  optimizer: {batch_size: 128, lr: 2e-3, embedding_lr: 5e-3}
  trainer: {max_epochs: 4}

- when:
    model: {_target_: &lstm synshield.models.lstm.WordLSTM}
    defense: *losses
  model: {dropout: 0.3}
  optimizer: {batch_size: 128, lr: 3e-3, embedding_lr: 4e-3}
  trainer: {max_epochs: 4}

# One narrow layer: intervals widen with every layer and every unit that they pass through. They
# also start narrow, or a short training learns nothing.
- when:
    model: {_target_: *lstm}
    defense: &ibp {_target_: synshield.defenses.ibp.IBP}
  model: {layers: 1, units: 64, dropout: 0, recurrent_scale: 0}
  defense: {ramp: 0.4}
  optimizer: {batch_size: 128, lr: 4e-3, embedding_lr: 2e-3}

# Short windows and many filters, on word vectors that start close to their synonyms.
- when:
    model: {_target_: *cnn}
    defense: *ibp
  model: {widths: [3], filters: 256, dropout: 0.3}
  defense: {kappa: 0.4, ramp: 0.3, smoothing: 3, width_penalty: 0.05, word_dropout: 0.2}
  optimizer: {batch_size: 256, lr: 2e-3, embedding_lr: 2.5e-3}
  trainer: {max_epochs: 6}

# Long reviews of a few films are easy to memorise, so the vectors start closer and move less, and a
# teacher labels new texts spliced from the old.
- when:
    model: {_target_: *cnn}
    defense: *ibp
    dataset: {_target_: synshield.data.benchmark.BenchmarkSource, name: imdb}
  model: {widths: [4], filters: 128, dropout: 0.1, embedding_size: 128, vocabulary_size: 28000}
  defense: {kappa: 0.9, smoothing: 40, count_power: 1.0, rare_count: 80, width_penalty: 0.03,
            word_dropout: 0.1, distillation: 0.8, splicing: 0.5}
  optimizer: {batch_size: 64, embedding_lr: 1e-3, weight_decay: 0.3}
  trainer: {max_epochs: 10}
