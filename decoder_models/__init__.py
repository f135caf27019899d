"""What every model of the course shares: decoding, training, checkpoints and the Hub."""
