"""The device and the precision, for the lessons of part one."""

from decoder_models.hardware import choose_device, choose_precision, describe

__all__ = ["choose_device", "choose_precision", "describe"]
