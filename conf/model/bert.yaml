# A pretrained Hugging Face encoder, fine-tuned: BERT, DistilBERT, RoBERTa and the like.
_target_: synshield.models.bert.FineTunedTransformer
name: google-bert/bert-base-uncased  # on the Hub, or a folder
revision: null  # a branch, tag or commit on the Hub; null is main
max_tokens: ${dataset.max_words}  # word pieces read per text; null is as many as the encoder can
head_classes: null  # the data's label for each output of a trained head; null matches its id2label
