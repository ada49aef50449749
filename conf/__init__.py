"""Hydra's configuration files, installed as `onpolicy.conf`."""
