# A Hugging Face sequence classifier trained elsewhere, or a PEFT adapter for one.
_target_: synshield.models.hf.HuggingFaceClassifier
name: null  # on the Hub, or a folder
revision: null  # a branch, tag or commit on the Hub; null is main
classes: null  # the data's label for each output, in order or by name; null takes its id2label
max_tokens: null  # word pieces read per text; null is as many as the model can
bfloat16: null  # screen queries in bfloat16; null is where the hardware makes it faster
