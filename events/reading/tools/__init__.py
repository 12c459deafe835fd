"""What a tool call did: from its actions and its result to file events and verdicts."""
