"""Runners that come with onpolicy, and that it finds as it would anyone else's."""
