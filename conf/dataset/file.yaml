# Your own CSV, TSV, JSON Lines, Parquet, xlsx or plain text files, gzipped or not.
defaults:
  - override /threat@_global_.threat: strict
  - _self_

_target_: synshield.data.file.FileSource
train: null  # may be left out to attack a finished model
test: null  # null holds test rows out of train
format: null  # lines, label_text, fasttext, csv, tsv, jsonl, parquet or xlsx; null goes by the extension
delimiter: null  # comma, semicolon, tab or bar; null takes the one that the header row shows
encoding: utf-8
header: true  # false if the first row is data; columns are then 1, 2, 3...
quotes: true  # false if " is an ordinary character, as in many TSV files
sheet: null  # of a workbook; null takes the one with the right columns
text: null  # a column, or a list of columns to join; null finds it by name
label: null  # null finds it by name; none says that the texts have no labels
classes: null  # the labels in order; null takes them from the data
test_fraction: 0.1  # of each class, when test is null
max_words: 250  # models read this many words of a text
max_train: null  # train on a fixed random subset of this size
validation_fraction: 0.05  # held out from the training rows, 5,000 at most
