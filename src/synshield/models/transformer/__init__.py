"""What the classifiers round a Hugging Face network share."""
