"""The model folder of lockon's ``steady``."""
