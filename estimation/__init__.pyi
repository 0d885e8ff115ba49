from .episodes import Episodes as Episodes
