"""MAPPO with RIM and SCOFF attention on Melting Pot."""
