"""Select a result's phrases from the scored candidates."""
