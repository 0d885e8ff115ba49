"""Mixed-integer linear programs: one type, which is solved, exported and handed to PuLP."""
