"""What a run does: its transitions, which are synchronous, and the async loop that drives them."""
