"""Social rewards, and measures of how a group has fared. Nothing here imports torch."""
