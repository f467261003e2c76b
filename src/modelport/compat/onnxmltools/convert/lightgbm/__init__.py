"""The old path to the converter for `lightgbm`."""
