"""How well quality scores predict recognition errors, and how right the other heads are."""
