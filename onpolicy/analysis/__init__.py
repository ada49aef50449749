"""Statistics and figures, from what runs leave."""
