"""The studies behind the published figures, and how `onpolicy-paper` carries them out."""
