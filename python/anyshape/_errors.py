class Error(Exception):
    """A failure caused by a model, an option, a file or a call. The engine stays usable."""

    __module__ = "anyshape"
