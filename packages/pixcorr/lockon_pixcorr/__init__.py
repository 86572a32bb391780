"""The model folder of lockon's ``pixcorr``."""
