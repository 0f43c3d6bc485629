# A Python function from a list of texts to class probabilities, or a scikit-learn classifier.
_target_: synshield.models.function.FunctionClassifier
target: null  # module:name, importable from the working folder
classes: null  # the data's label for each output, in order or by name; null takes its own names
batch_size: 256  # the most texts in one call
max_words: null  # how many leading words of a text it reads; null is all
