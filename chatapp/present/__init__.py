"""Present: one turn, replayed from what is stored. `stage.build` puts a page's parts together."""
