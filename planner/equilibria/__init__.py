"""Best responses, Nash gaps and best-response ascent, for every model type and memory."""
