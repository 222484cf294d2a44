"""Later."""

__all__: list[str] = []
