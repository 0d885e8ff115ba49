"""What is the problem? Model types, file formats, built-in domains and environments."""

import lazy_loader

# Names load on first use, so that the command line starts fast. They are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
