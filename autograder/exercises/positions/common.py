"""What the exercises of lesson 03 share."""

FAR_OUT = 2e-3  # a tolerance: right float32 forms drift apart, by 5e-4 at position 5,000
