"""Corpora, subwords, the training run, checkpoints and the tuned path."""
