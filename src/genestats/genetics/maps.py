"""Reserved."""

__all__: list[str] = []
