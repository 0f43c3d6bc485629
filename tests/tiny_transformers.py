"""Tiny random Hugging Face classifiers that know the toy words, built with no connection."""

from pathlib import Path

import torch
import toys

KINDS = ["bert", "distilbert", "roberta"]
MAX_TOKENS = 48
# For BERT and DistilBERT these are one piece each, and the other toy words take two.
WHOLE_WORDS = toys.KNOWN[:16]


def tiny_transformer(folder, kind="bert", classes=toys.CLASSES, *, seed=0, **config) -> Path:
    """Save a classifier for `model.name` or `victim.name`. Only DistilBERT ignores letter case."""
    from transformers import AutoConfig, AutoModelForSequenceClassification

    like_roberta = kind in ("roberta", "xlm-roberta", "camembert")
    tokenizer = (_byte_level if kind == "roberta" else _unigram if like_roberta else _word_piece)(
        kind
    )
    shape = {
        "vocab_size": len(tokenizer),
        "pad_token_id": tokenizer.pad_token_id,
        "max_position_embeddings": MAX_TOKENS + 2 * like_roberta,
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "hidden_dim" if kind == "distilbert" else "intermediate_size": 32,
        "initializer_range": 0.3,
        "id2label": dict(enumerate(classes)),
    }
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed)
        network = AutoModelForSequenceClassification.from_config(
            AutoConfig.for_model(kind, **shape | config)
        ).eval()
        # Centre and spread the logits, or one class would win whatever the text.
        texts = toys.toy_texts(seed + 1000, 40)
        logits = network(**tokenizer(texts, padding=True, return_tensors="pt")).logits
        head = getattr(network.classifier, "out_proj", network.classifier)
        spread = logits.std(0).clamp(min=0.05)
        head.weight /= spread[:, None]
        head.bias.copy_((head.bias - logits.mean(0)) / spread)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def _numbered(pieces):
    return {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}


def _word_piece(kind):
    from transformers import BertTokenizer, DistilBertTokenizer

    characters = [*"abcdefghijklmnopqrstuvwxyzUW0123456789"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *",.'", *characters, *WHOLE_WORDS]
    vocabulary = _numbered([*pieces, *(f"##{character}" for character in characters)])
    if kind != "distilbert":
        return BertTokenizer(vocabulary, do_lower_case=False)
    return DistilBertTokenizer(vocab=vocabulary, do_lower_case=True)


def _byte_level(_):
    """As in RoBERTa, a word's pieces depend on whether a space comes before it."""
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import RobertaTokenizer

    merges = [("Ġ", "w"), *(("1", digit) for digit in "012345")]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    return RobertaTokenizer(vocab=_numbered([*pieces, *map("".join, merges)]), merges=merges)


def _unigram(_):
    """As in XLM-R, a piece can hold the end of a word and the comma after it."""
    from transformers import XLMRobertaTokenizer

    characters = [*"▁,.'abcdefghijklmnopqrstuvwxyzUW0123456789"]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *characters, "▁w", "▁w1", "▁w2", "7,", "<mask>"]
    return XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])
