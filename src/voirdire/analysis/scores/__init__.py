"""Single responses: mean scores, their correction by labels, and the judges' errors."""
